"""The checks that `palpa-edge doctor` makes. None moves the stage or changes the store.

Each returns a `Finding`, or raises a `PalpaError` that holds the remedy.
"""

import importlib
import os
import shutil
import stat
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from edge.config import Config, SignalsConfig
from edge.devices.gpio import GpioSignals, Stepper
from edge.devices.mark10 import Mark10Gauge
from edge.devices.picamera import PiCamera
from edge.errors import ConfigError, DataError, DeviceError
from edge.mqtt.connection import Connection
from edge.mqtt.topics import topic

_READINGS = 200
_LEAST_RATE_HZ = 50
_PRESS_MB = 4


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warn", "fail"]
    detail: str
    figures: dict[str, float] = field(default_factory=dict)


def _found(detail: str, warning: str | None = None, **figures: float) -> Finding:
    return Finding("warn" if warning else "ok", f"{detail}. {warning or ''}".strip(), figures)


def _times_ms(action: Callable[[], object], count: int) -> list[float]:
    """How long each call took. A slow device gets fewer calls, so that a check stays short."""
    times_ms: list[float] = []
    while len(times_ms) < count and (len(times_ms) < 5 or sum(times_ms) < 2000):
        started_s = time.monotonic()
        action()
        times_ms.append((time.monotonic() - started_s) * 1000)
    return times_ms


def software(config: Config) -> Finding:
    """Import the compiled libraries together: one built for another NumPy fails only then."""
    versions = []
    for name in ("numpy", "cv2", *["picamera2"] * config.camera.real):
        try:
            module = importlib.import_module(name)
        except Exception as error:
            raise ConfigError(
                f"{name} cannot be imported ({error}). Run systemd/install.sh, and never upgrade "
                "NumPy with pip."
            ) from error
        versions.append(f"{name} {getattr(module, '__version__', '')}".strip())
    return _found(", ".join(versions))


def permissions(config: Config) -> Finding:
    folder = _nearest_folder(config.state_dir)
    for path in (folder, *config.state_dir.glob("*")):
        if path.name != "lost+found" and not os.access(path, os.R_OK | os.W_OK):
            raise ConfigError(
                f"{path}: no permission to write. Run doctor with sudo. If you did, run: "
                f"sudo chown -R palpa: {config.state_dir}"
            )
    credentials, warning = config.mqtt.credentials, None
    if credentials and credentials.stat().st_mode & stat.S_IROTH:
        warning = f"Every user can read the broker's password. Run: sudo chmod o-r {credentials}"
    return _found(f"{config.state_dir} is writable", warning)


def gauge(config: Config) -> Finding:
    if config.gauge.driver != "mark10":
        return _found(config.gauge.driver)
    forces_n: list[float] = []
    with closing(Mark10Gauge(config.gauge)) as device:

        def read() -> None:
            device.ask()
            forces_n.append(device.read())

        times_ms = _times_ms(read, _READINGS)
    rate_hz, slowest_ms = 1000 / statistics.fmean(times_ms), max(times_ms)
    force_n, noise_n = statistics.fmean(forces_n), statistics.stdev(forces_n)
    press, warning = config.press, None
    if abs(force_n) > press.max_tare_n:
        raise DeviceError(
            f"The gauge reads {force_n:.2f} N, and a press starts only within "
            f"{press.max_tare_n:g} N of zero. Back the stage off the gel, then press its ZERO key."
        )
    if 5 * noise_n > press.contact_n:
        warning = "Noise will pass for contact. Steady the bench, or raise press.contact_n."
    elif rate_hz < _LEAST_RATE_HZ:
        warning = "That is slow, and the stop will be late. Use USB at 115200 baud, with no hub."
    elif "B3" in device.settings:
        warning = "Its battery is nearly empty. Connect its power adapter."
    return _found(
        f"{rate_hz:.0f} readings/s, slowest {slowest_ms:.1f} ms; "
        f"{force_n:z.3f} N with noise {noise_n:.3f} N",
        warning,
        rate_hz=rate_hz,
        slowest_ms=slowest_ms,
        force_n=force_n,
        noise_n=noise_n,
    )


def pins(config: Config) -> Finding:
    stage, seen, warning = config.stage, [f"{config.stage.driver} stage"], None
    if stage.driver == "stepper":
        with closing(Stepper(stage)) as stepper:
            if stepper.at_limit():
                raise DeviceError(_open_switch("limit switch", stage.limit_pin))
            if stage.home_pin is not None:
                seen.append(f"home switch {'tripped' if stepper.at_home() else 'clear'}")
        # GPIO 9 to 27 are pulled low at power-on, and enable is active low.
        if stage.enable_pin is not None and stage.enable_pin > 8:
            warning = "The motor is energised while the Pi boots. Move enable_pin to GPIO 5 or 6."
        elif config.signals.button_pin is None:
            warning = "The motor has no stop button. Wire one, and set signals.button_pin."
    elif stage.driver == "manual" and config.signals.stop_pin is config.signals.buzzer_pin is None:
        warning = "Only the viewer says when to stop turning. Wire a stop lamp or a buzzer."
    if config.signals.wired:
        with closing(GpioSignals(config.signals)) as signals:
            if signals.stop_pressed():
                raise DeviceError(_open_switch("stop button", config.signals.button_pin))
        seen.append("signal pins free")
    return _found(", ".join(seen), warning)


def _open_switch(name: str, pin: int | None) -> str:
    return (
        f"The {name} on GPIO {pin} is tripped. Release it, and check that it is wired normally "
        "closed, to ground."
    )


def camera(config: Config) -> Finding:
    if not config.camera.real:
        if (dataset := config.camera.dataset) and not dataset.exists():
            raise ConfigError(f"{dataset}: is missing. Correct camera.dataset.")
        return _found(config.camera.driver)
    from edge.inference.quality import QualityLimits, measure_quality

    with ExitStack() as devices:
        if config.signals.light_pins:
            lights = SignalsConfig(light_pins=config.signals.light_pins)
            devices.enter_context(closing(GpioSignals(lights)))
        device = devices.enter_context(closing(PiCamera(config.camera)))
        rate_hz = 1000 / statistics.fmean(_times_ms(lambda: device.capture(0.0), 15))
        fresh_ms = statistics.median(_times_ms(lambda: device.capture(time.monotonic()), 5))
        frame = device.capture(0.0).frame
    quality = measure_quality(frame, None)
    brightness, clipped = quality.brightness, float((frame == 255).mean())
    if objection := QualityLimits(min_contact=0).objection(quality):
        raise DeviceError(f"{objection} The settings are camera.exposure_us and camera.gain.")
    return _found(
        f"{frame.shape[1]} × {frame.shape[0]} at {rate_hz:.0f} frames/s, a fresh frame in "
        f"{fresh_ms:.0f} ms; mean level {brightness:.0f}, {clipped:.1%} clipped",
        "Clipped pixels lose the pits. Lower camera.exposure_us." if clipped > 0.02 else None,
        rate_hz=rate_hz,
        fresh_frame_ms=fresh_ms,
        brightness=brightness,
        clipped=clipped,
    )


def model(config: Config) -> Finding:
    import numpy as np

    from edge.inference.classifier import Classifier
    from edge.store.deployments import Deployments

    path = Deployments(config.state_dir, config.model, swap=lambda _: None).path
    if path is None:
        return _found("none, so presses are only recorded")
    classifier = Classifier.load(path)
    card, real_camera = classifier.card, config.camera.real
    card.check_bench(
        real_camera=real_camera,
        frame_size=config.camera.size if real_camera else None,
        target_n=config.press.target_n,
    )
    shape = (card.preprocessing.frame_height, card.preprocessing.frame_width, 3)
    frame = np.full(shape, 128, np.uint8)
    frame_ms = statistics.median(_times_ms(lambda: classifier.classify(frame, frame), 7))
    return _found(
        f"{classifier.id} gives its known answer; {frame_ms:.0f} ms a frame", frame_ms=frame_ms
    )


def broker(config: Config) -> Finding:
    mqtt, warning = config.mqtt, None
    # The daemon's account may write here, and nothing listens.
    unheard = topic(config.bench, "answer/doctor")
    with Connection(mqtt) as connection:
        round_trip_ms = statistics.median(_times_ms(lambda: connection.deliver(unheard, b""), 20))
    if mqtt.credentials is None:
        warning = "Whoever reaches it can command the bench. systemd/install.sh sets up accounts."
    elif not mqtt.tls and mqtt.host not in ("localhost", "127.0.0.1", "::1"):
        warning = "The password crosses the network in the clear. Set mqtt.tls and mqtt.ca."
    return _found(
        f"{connection.address} answers in {round_trip_ms:.1f} ms",
        warning,
        round_trip_ms=round_trip_ms,
    )


def disk(config: Config) -> Finding:
    folder = _nearest_folder(config.state_dir)
    free_mb = shutil.disk_usage(folder).free // 1_000_000
    spare_mb = free_mb - config.store.min_free_mb
    if spare_mb < 0:
        raise DataError(
            f"{folder}: only {free_mb} MB are free, so presses will be refused. Make room with "
            "palpa pull."
        )
    press = os.urandom(_PRESS_MB * 1_000_000)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        started_s = time.monotonic()
        file.write(press)
        os.fsync(file.fileno())
        write_ms = (time.monotonic() - started_s) * 1000
    return _found(
        f"room for about {spare_mb // _PRESS_MB:,} presses; one is synced in {write_ms:.0f} ms",
        "Make room with palpa pull." if spare_mb < 250 * _PRESS_MB else None,
        free_mb=free_mb,
        write_ms=write_ms,
    )


def clock(config: Config) -> Finding:
    """Only the times in records depend on it: deadlines are monotonic, and presses numbered."""
    command = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
    try:
        answer = subprocess.run(command, capture_output=True, timeout=5, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        answer = b""
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
    if answer.strip() == b"yes":
        return _found(f"{now}, synchronised")
    return _found(
        f"{now}, not synchronised",
        "Presses may get the wrong time. Connect the network and run: sudo timedatectl set-ntp on",
    )


def _nearest_folder(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())
