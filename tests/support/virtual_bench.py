"""The control loop on the real gauge and GPIO drivers, in virtual time, with a stand-in camera."""

import itertools
from collections import deque
from contextlib import ExitStack, contextmanager

from edge.config import Config
from edge.daemon import orders
from edge.daemon.control import Controller
from edge.daemon.control_process import open_devices
from edge.daemon.stage_memory import Memory
from tests.support.mark10 import virtual_mark10
from tests.support.rig import SIGNALS, STEPPER, Rig, VirtualClock


class VirtualBench:
    """It plays the main process. `each_cycle()` is called between any two batches of steps.

    While the stage advances, the camera takes a picture every `picture_s`. Each is heard of as
    much later, and shows contact if the dent is deeper than `visible_mm`.
    """

    def __init__(self, rig, gauge, config, devices, **memory):
        self.rig, self.gauge, self.config, self.clock = rig, gauge, config, rig.clock
        self.orders, self.events = [], []
        self.each_cycle = lambda: None
        self.camera_answers = True
        self.picture_s, self.visible_mm = 0.1, 0.05
        self._attempt, self._next_picture_s, self._pictures = 0, 0.0, deque()
        self._ids = map(str, itertools.count())
        self._stops = 0
        self.controller = Controller(config, devices, self, rig.clock, Memory(**memory))
        self.motion = self.controller.motion

    def send(self, event):
        self.events.append(event)
        if isinstance(event, orders.Want) and self.camera_answers:
            self._attempt = event.attempt
            self.orders.append(orders.Exposed(event.attempt, self.clock.monotonic()))

    def receive(self):
        self.each_cycle()
        if self.camera_answers and self.config.camera.real and self.config.stage.driver != "manual":
            self._watch()
        waiting, self.orders = self.orders, []
        return waiting

    def _watch(self):
        now_s = self.clock.monotonic()
        if self.controller.state in ("approaching", "jogging") and now_s >= self._next_picture_s:
            self._next_picture_s = now_s + self.picture_s - 1e-6
            seen = self.rig.indentation_mm > self.visible_mm
            news = orders.ContactSeen if seen else orders.NothingSeen
            self._pictures.append(news(self._attempt, now_s))
        while self._pictures and now_s >= self._pictures[0].time_s + self.picture_s - 1e-6:
            self.orders.append(self._pictures.popleft())

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def snapshot(self):
        return self.heard(orders.Snapshot)[-1]

    @property
    def cause(self):
        return self.controller.fault and self.controller.fault.cause

    def request(self, action, mm=None):
        self.orders.append(request := orders.Request(next(self._ids), action, mm, self._stops))
        return request.id

    def answer(self, request_id):
        return next((each for each in self.heard(orders.Answer) if each.id == request_id), None)

    def do(self, action, mm=None):
        """Carry a request out to its end. Returns why it was refused, or None."""
        request_id = self.request(action, mm)
        while not self.answer(request_id):
            self.controller.serve()
        return self.answer(request_id).error

    def stop(self):
        self._stops += 1
        self.orders.append(orders.Stop(self._stops))

    def rest(self, duration_s):
        until_s = self.clock.monotonic() + duration_s
        while self.clock.monotonic() < until_s:
            self.controller.serve()

    def when(self, condition, action):
        """Do something once, in the first cycle in which `condition()` holds."""
        earlier = self.each_cycle

        def check():
            earlier()
            if not done and condition():
                done.append(True)
                action()

        done, self.each_cycle = [], check
        return done


@contextmanager
def virtual_bench(folder, *, gap_mm=0.5, stiffness=4.0, emulator=None, memory=None, **sections):
    rig = Rig(folder, gap_mm=gap_mm, stiffness_n_per_mm=stiffness, clock=VirtualClock())
    settings = {"gauge": {"port": "gauge"}, "stage": STEPPER, "signals": SIGNALS} | sections
    config = Config.model_validate(settings)
    with rig.installed(), virtual_mark10(rig, **(emulator or {})) as gauge, ExitStack() as stack:
        devices = open_devices(config, rig.clock, stack)
        yield VirtualBench(rig, gauge, config, devices, **(memory or {}))
