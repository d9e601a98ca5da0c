"""The model, in a process that can crash, hang or be swapped while the daemon goes on."""

import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from edge.config import Config
from edge.daemon.child import Worker, WorkerLost
from edge.errors import ModelError, PalpaError
from edge.images import Frame
from edge.inference.card import Card
from edge.inference.quality import check_frame
from edge.inference.verdict import Prediction

log = logging.getLogger(__name__)

_LOADING_S = 60.0
_CLASSIFYING_S = 10.0
_RETRY_S = 2.0


@dataclass(frozen=True)
class Model:
    path: Path
    id: str
    card: Card


class Hosted:
    """The classifier in its process. The reference comes ahead, while the stage approaches."""

    def __init__(self, path: Path) -> None:
        # Imported here, so that the interpreter's native code never enters the main process.
        from edge.inference.classifier import Classifier

        self._classifier = Classifier.load(path)
        self._model = Model(path, self._classifier.id, self._classifier.card)
        self._reference: Frame | None = None

    def model(self) -> Model:
        return self._model

    def set_reference(self, reference: Frame | None) -> None:
        self._reference = reference

    def classify(self, frame: Frame) -> Prediction:
        return self._classifier.classify(frame, self._reference).prediction


def launch(path: Path | None) -> Worker[Hosted] | None:
    return Worker("interpreter", Hosted, path) if path else None


class Interpreter:
    """Any thread may call it."""

    def __init__(self, config: Config, frame_size: tuple[int, int]) -> None:
        self._config = config
        self._frame_size = frame_size
        self._lock = threading.RLock()
        self._worker: Worker[Hosted] | None = None
        self._reference: Frame | None = None
        self._retry_s = 0.0
        self.model: Model | None = None
        self.problem: str | None = None

    @property
    def dead(self) -> bool:
        worker = self._worker
        return worker is not None and not worker.alive

    def adopt(self, worker: Worker[Hosted] | None, path: Path | None) -> None:
        """Use a launched model if it passes its checks. If not, raise and keep the old one."""
        model = self._check(worker, path) if worker else None
        with self._lock:
            old, self._worker = self._worker, worker
            self.model, self.problem, self._reference = model, None, None
        if old:
            old.close()

    def revive(self) -> None:
        """Start the process again if it has died."""
        with self._lock:
            if not self.dead or not self.model or time.monotonic() < self._retry_s:
                return
            self.problem = self.problem or "The interpreter crashed."
            try:
                self.adopt(launch(self.model.path), self.model.path)
                log.warning("The interpreter was started again.")
            except PalpaError as error:
                self.problem, self._retry_s = str(error), time.monotonic() + _RETRY_S

    def prepare(self, reference: Frame | None) -> None:
        with self._lock:
            if self._worker and reference is not self._reference:
                self._worker.call(_CLASSIFYING_S, Hosted.set_reference, reference)
                self._reference = reference

    def classify(self, frame: Frame, reference: Frame | None) -> tuple[Prediction, Model | None]:
        """Never fails: a frame that cannot be classified gets a verdict that says why."""
        with self._lock:
            self.revive()
            reason = self.problem or "No model is loaded."
            if self._worker:
                try:
                    self.prepare(reference)
                    return self._worker.call(_CLASSIFYING_S, Hosted.classify, frame), self.model
                except WorkerLost as error:
                    reason = self.problem = self.problem or str(error)
                except PalpaError as error:
                    reason = f"Not classified: {error}"
                log.error("%s", reason)
            if objection := check_frame(frame, reference):
                return Prediction.retake(objection), self.model
            return Prediction.unclassified(reason), self.model

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _check(self, worker: Worker[Hosted], path: Path | None) -> Model:
        try:
            worker.wait_until_made(_LOADING_S)
            model = worker.call(_CLASSIFYING_S, Hosted.model)
        except WorkerLost as error:
            raise ModelError(f"{path}: {error} Export the model again.") from error
        try:
            model.card.check_bench(
                real_camera=self._config.camera.real,
                frame_size=self._frame_size,
                target_n=self._config.press.target_n,
            )
        except ModelError as error:
            worker.close()
            raise ModelError(f"{path}: {error}") from error
        return model
