"""One adapter for LiteRT and for tflite-runtime, its forerunner on 32-bit Pi OS."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import ModelError

_REDIRECTING = threading.RLock()


class Network:
    """A TFLite network with one input. Not for use by two threads at once."""

    def __init__(self, flatbuffer: bytes, threads: int = 1) -> None:
        interpreter_class = _interpreter_class()
        try:
            # The runtime announces its delegate on standard error, and has no switch for that.
            with silenced_stderr():
                self._interpreter = interpreter_class(model_content=flatbuffer, num_threads=threads)
                self._interpreter.allocate_tensors()
            (self._input,) = self._interpreter.get_input_details()
        except (RuntimeError, ValueError) as error:
            raise ModelError(
                f"the interpreter cannot load the network ({error}). Export the model again."
            ) from error
        self._outputs = [each["index"] for each in self._interpreter.get_output_details()]

    def run(self, image: NDArray[Any]) -> list[NDArray[np.float32]]:
        """Each output for one (size, size, 3) input, without the batch axis."""
        self._interpreter.set_tensor(self._input["index"], image[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


@contextmanager
def silenced_stderr() -> Iterator[None]:
    """Discard what native code writes to standard error."""
    # A second thread would save the null device as the real stream, and restore it for good.
    with _REDIRECTING, Path(os.devnull).open("wb") as null:
        sys.stderr.flush()
        saved = os.dup(2)
        try:
            os.dup2(null.fileno(), 2)
            yield
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)


def _interpreter_class() -> Any:
    try:
        from ai_edge_litert import interpreter
    except ModuleNotFoundError:
        try:
            from tflite_runtime import interpreter
        except ModuleNotFoundError:
            raise ModelError(
                "no TFLite interpreter is installed. Run: pip install ai-edge-litert "
                "(on 32-bit Pi OS Bookworm: tflite-runtime)"
            ) from None
    return interpreter.Interpreter
