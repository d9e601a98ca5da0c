"""The demo: the real daemon on a simulated bench, with its own broker and viewer."""

import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

from edge.config import CameraConfig, Config, GaugeConfig, SimulationConfig, StageConfig
from edge.daemon.supervisor import run_daemon
from edge.inference.model_file import DEMO_MODEL
from edge.mqtt.messages import Result
from edge.store.archive import Archive
from edge.store.record import read_record
from host_tools.bench.link import BenchError, Link
from host_tools.embedded_broker import embedded_broker
from host_tools.viewer.server import serve

BENCH = "demo"
_UNSEEN_SEED = 1000  # The demo model is trained on the phantoms of lower seeds.
_POLL_S = 0.2


@dataclass(frozen=True)
class Demo:
    config: Config
    url: str
    _link: Link
    _results: "SimpleQueue[bytes]"
    _daemon: Future[None]

    def next_press(self, *, by_itself: bool) -> tuple[Result, str | None]:
        """The next result, and the phantom that was pressed. The page may ask for presses too."""
        while True:
            with suppress(Empty):
                result = Result.decode(self._results.get(timeout=_POLL_S))
                folder = Archive(self.config.state_dir).folder(result.press_id)
                return result, read_record(folder).source
            if self._daemon.done():
                self._daemon.result()
            # Until the daemon is up there is no status. After a stop, the page must reset it.
            with suppress(BenchError):
                if by_itself and self._link.status(BENCH).state == "idle" and self._results.empty():
                    self._link.command(BENCH, "press")


@contextmanager
def open_demo(seed: int = 0) -> Iterator[Demo]:
    results: SimpleQueue[bytes] = SimpleQueue()

    def hear(_bench: str, kind: str, payload: bytes) -> None:
        if kind == "result":
            results.put(payload)

    with ExitStack() as stack:
        broker = stack.enter_context(embedded_broker())
        config = Config(
            bench=BENCH,
            state_dir=Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="palpa-demo-"))),
            model=DEMO_MODEL,
            gauge=GaugeConfig(driver="simulated"),
            camera=CameraConfig(driver="simulated", preview_hz=10, timeout_s=10),
            stage=StageConfig(driver="simulated"),
            mqtt=broker,
            simulation=SimulationConfig(seed=_UNSEEN_SEED + seed),
        )
        link = stack.enter_context(Link(broker, BENCH, kinds=["result"], on_message=hear))
        url = stack.enter_context(serve(broker, BENCH))
        stop = threading.Event()
        daemon = stack.enter_context(ThreadPoolExecutor(1)).submit(run_daemon, config, stop)
        stack.callback(stop.set)
        yield Demo(config, url, link, results, daemon)
