"""The control process: opens the gauge, stage and signals, and runs the control loop."""

import gc
import os
import socket
import sys
from contextlib import ExitStack, closing, suppress

from edge.config import Config
from edge.daemon.control import Controller
from edge.daemon.link import Link
from edge.daemon.motion import Devices
from edge.daemon.stage_memory import Memory, StageFiles
from edge.devices.gpio import GpioSignals, Stepper
from edge.devices.mark10 import Mark10Gauge
from edge.devices.protocols import REAL_CLOCK, Clock, Cue, Gauge, Signals, Stage
from edge.errors import PalpaError
from edge.simulation.bench import HandLoad, SimulatedGauge, SimulatedStage, StageLoad


class _NoSignals:
    def show(self, cue: Cue) -> None:
        pass

    def stop_pressed(self) -> bool:
        return False

    def close(self) -> None:
        pass


def open_devices(config: Config, clock: Clock, stack: ExitStack) -> Devices:
    """The stage and signals, which `stack` closes, and the means to open the gauge."""
    stage: Stage | None = None
    if config.stage.driver == "stepper":
        stage = stack.enter_context(closing(Stepper(config.stage, clock)))
    elif config.stage.driver == "simulated":
        stage = SimulatedStage(config, clock)
    signals: Signals = _NoSignals()
    if config.signals.wired:
        signals = stack.enter_context(closing(GpioSignals(config.signals, clock)))

    def open_gauge() -> Gauge:
        if config.gauge.driver == "mark10":
            return Mark10Gauge(config.gauge, clock)
        load = StageLoad(config, stage) if stage else HandLoad(config, clock)
        return SimulatedGauge(config, load, clock)

    return Devices(open_gauge, stage, signals)


def _outrank_other_processes() -> None:
    """Waiting behind the encoder or the interpreter would delay a stop by milliseconds."""
    if sys.platform == "linux":
        # It needs LimitRTPRIO, which the service has. Every cycle sleeps, so nothing is starved.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))


def control(end: socket.socket, config: Config, memory: Memory) -> None:
    link = Link(end)
    if config.hurried:
        config = config.model_copy(update={"gauge": config.gauge.model_copy(update={"lag_s": 0})})
    try:
        with ExitStack() as stack:
            devices = open_devices(config, REAL_CLOCK, stack)
            controller = Controller(config, devices, link, REAL_CLOCK, memory)
            # A simulated stage does not stay where it was left.
            if config.stage.driver == "stepper":
                files = StageFiles(config.state_dir)
                files.forget_position()
                stack.callback(lambda: files.note_position(controller.known_position_mm))
            # A full collection of all that the imports made would stall the loop for many ms.
            gc.freeze()
            if config.gauge.driver == "mark10":
                _outrank_other_processes()
            controller.run()
    except PalpaError as error:
        link.send(error)
