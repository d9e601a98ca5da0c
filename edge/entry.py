"""How both programs start, and how they end on an expected failure or Ctrl-C."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from edge.errors import PalpaError

if TYPE_CHECKING:
    import typer

_TYPER_INTERRUPTED = 130
_EXTRA_OF_MODULE = {
    module: extra
    for extra, modules in {
        "host": "aiohttp amqtt jinja2 joblib matplotlib nibabel numba pydicom rich scipy "
        "SimpleITK sklearn threadpoolctl tqdm",
        "train": "huggingface_hub keras safetensors tensorflow",
        "cluster": "dask distributed",
    }.items()
    for module in modules.split()
}


def new_app(summary: str | None = None) -> "typer.Typer":
    """A command group with plain help, which starts much faster than Rich's."""
    import typer

    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def run(module: str) -> None:
    """Run the `app` of a module. An expected failure prints one message and exits with status 1.

    The module is imported here, so that a Ctrl-C during start-up is as quiet as a later one.
    """
    # The image decoders' own warnings would print beside our message, which says the same.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(100_000_000))
    try:
        import_module(module).app()
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != _TYPER_INTERRUPTED:
            raise
        # A shell leaves its loop only if the program dies of the signal, so a mere exit would be
        # followed by the next press. Python dies so when nothing catches the interrupt.
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt from None
    except PalpaError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: {error.filename}: {error.strerror}. Check the path and its permissions.")
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        sys.exit(
            f"Error: this command needs {error.name}, from Palpa's '{extra}' extra. "
            f'In a clone of Palpa, run: pip install ".[{extra}]"'
        )
