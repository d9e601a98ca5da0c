"""The bench's configuration file. Everything in it is checked before anything moves."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    Strict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from edge.errors import ConfigError
from edge.mqtt.topics import check_bench_name


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "") / Path(os.path.expandvars(path)).expanduser()


File = Annotated[Path, Strict(False), AfterValidator(_beside_file)]
Pin = Annotated[int, Field(ge=0, le=27)]
Positive = Annotated[float, Field(gt=0)]
Pixels = Annotated[int, Field(ge=64, le=8192)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class PressConfig(Section):
    target_n: Positive = 2.0
    abort_n: Positive = 3.0
    contact_n: Positive = 0.1
    max_tare_n: Positive = 0.3
    tolerance: float = Field(default=0.1, gt=0, le=1)
    warn_at: float = Field(default=0.75, gt=0, lt=1)
    settle_s: float = Field(default=0.15, ge=0, le=10)
    recovery_s: float = Field(default=0.5, ge=0, le=600)
    max_indentation_mm: Positive = 5.0
    max_stiffness_n_mm: Positive = 25.0

    @property
    def warn_n(self) -> float:
        return self.warn_at * self.target_n

    @property
    def tolerance_n(self) -> float:
        return self.tolerance * self.target_n

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.target_n >= self.abort_n:
            raise ValueError(
                f"target_n ({self.target_n:g} N) must be below abort_n ({self.abort_n:g} N). "
                "Lower the target"
            )
        if self.contact_n > self.target_n / 2:
            raise ValueError(
                f"contact_n ({self.contact_n:g} N) must be at most half of target_n "
                f"({self.target_n:g} N). Lower contact_n"
            )
        return self


class GaugeConfig(Section):
    driver: Literal["mark10", "simulated"] = "mark10"
    port: str | None = None
    baud: int = Field(default=115200, ge=9600, le=115200)
    timeout_s: float = Field(default=0.25, gt=0, le=5)
    lag_s: float = Field(default=0.015, ge=0, le=0.5)

    @model_validator(mode="after")
    def _check_port(self) -> Self:
        if self.driver == "mark10" and not self.port:
            raise ValueError("the mark10 driver needs a port. Find it in /dev/serial/by-id")
        return self


class CameraConfig(Section):
    driver: Literal["picamera2", "simulated", "replay"] = "picamera2"
    dataset: File | None = None
    size: Annotated[tuple[Pixels, Pixels], Strict(False)] = (1296, 972)
    exposure_us: int = Field(default=10000, gt=0, le=1_000_000)
    gain: float = Field(default=1.0, ge=1, le=64)
    colour_gains: Annotated[tuple[Positive, Positive], Strict(False)] = (1.5, 1.5)
    frame_rate_hz: float = Field(default=30.0, ge=1, le=120)
    tuning_file: str = "ov5647.json"
    timeout_s: float = Field(default=2.0, gt=0, le=60)
    preview_hz: float = Field(default=5.0, ge=1, le=30)
    contact_level: Positive = 3.0

    @property
    def real(self) -> bool:
        return self.driver == "picamera2"

    @model_validator(mode="after")
    def _check_dataset(self) -> Self:
        if (self.driver == "replay") != (self.dataset is not None):
            raise ValueError('driver = "replay" and dataset go together. Set both or neither')
        return self


class StageConfig(Section):
    driver: Literal["manual", "simulated", "stepper"] = "manual"
    step_pin: Pin | None = None
    dir_pin: Pin | None = None
    enable_pin: Pin | None = None
    home_pin: Pin | None = None
    limit_pin: Pin | None = None
    steps_per_mm: Positive = 1600.0
    travel_mm: Positive = 10.0
    max_steps_per_s: float = Field(default=4000.0, ge=10, le=50_000)

    @model_validator(mode="after")
    def _check_stepper(self) -> Self:
        # A guessed scale or travel would make every bound on the motion wrong.
        needed = ("step_pin", "dir_pin", "enable_pin", "steps_per_mm", "travel_mm")
        missing = [key for key in needed if key not in self.model_fields_set]
        if self.driver == "stepper" and missing:
            raise ValueError(f"the stepper driver needs {', '.join(missing)}. Add them")
        return self


class SignalsConfig(Section):
    stop_pin: Pin | None = None
    buzzer_pin: Pin | None = None
    button_pin: Pin | None = None
    light_pins: Annotated[tuple[Pin, ...], Strict(False)] = ()

    @property
    def wired(self) -> bool:
        return bool(self.model_dump(exclude_defaults=True))


class MqttConfig(Section):
    host: str = Field(default="localhost", min_length=1)
    port: int = Field(default=1883, ge=1, le=65535)
    version: Literal["5", "3.1.1"] = "5"
    tls: bool = False
    ca: File | None = None
    credentials: File | None = None

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.ca and not self.tls:
            raise ValueError("ca is set, but tls is off. Add tls = true")
        return self


class StoreConfig(Section):
    min_free_mb: int = Field(default=100, ge=0)


class GelConfig(Section):
    drift_limit: Positive = 3.0


class SimulationConfig(Section):
    seed: int = Field(default=1000, ge=0)
    hurry: bool = False


class Config(Section):
    bench: Annotated[str, AfterValidator(check_bench_name)] = "bench-1"
    state_dir: File = Path("/var/lib/palpa")
    model: File | None = None
    press: PressConfig = PressConfig()
    gauge: GaugeConfig
    camera: CameraConfig = CameraConfig()
    stage: StageConfig = StageConfig()
    signals: SignalsConfig = SignalsConfig()
    mqtt: MqttConfig = MqttConfig()
    store: StoreConfig = StoreConfig()
    gel: GelConfig = GelConfig()
    simulation: SimulationConfig = SimulationConfig()

    @property
    def simulated(self) -> bool:
        """Whether any part of a press is simulated or replayed."""
        drivers = {self.gauge.driver, self.camera.driver, self.stage.driver}
        return bool(drivers & {"simulated", "replay"})

    @property
    def hurried(self) -> bool:
        """Whether motion and readings take no time, which only simulated ones can do."""
        return self.simulation.hurry and self.gauge.driver == self.stage.driver == "simulated"

    @model_validator(mode="after")
    def _check_pins(self) -> Self:
        pins = [("signals.light_pins", pin) for pin in self.signals.light_pins]
        for name, section in (("stage", self.stage), ("signals", self.signals)):
            pins += [(f"{name}.{key}", pin) for key, pin in section if key.endswith("_pin")]
        users: dict[int, str] = {}
        for key, pin in pins:
            if pin in users:
                raise ValueError(f"{users[pin]} and {key} both use GPIO {pin}. Move one of them")
            if pin is not None:
                users[pin] = key
        return self


def load_config(path: Path) -> Config:
    """Read and check a configuration. Paths in it are relative to its folder."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Config.model_validate(settings, context=path.absolute().parent)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path given to --config.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path}: is not TOML in UTF-8: {error}. Correct the file.") from error
    except ValidationError as error:
        # A misspelt key also makes the right one go missing, so it is the better thing to name.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise ConfigError(f"{path}: {_explain(first)}.") from None


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    match error["type"]:
        case "extra_forbidden":
            return f"{key} is not a setting. {_suggest(error['loc'])}"
        case "missing":
            return f"{key} is missing. Add it"
        case "value_error":
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
        case "model_type":
            return f"{key} must be a section. Write [{key}] and put its keys below"
    return f"{key} is {error['input']!r}. {error['msg'].replace('Input should', 'It must')}"


def _suggest(place: tuple[int | str, ...]) -> str:
    section: Any = Config.model_fields[str(place[0])].annotation if place[1:] else Config
    name = str(place[-1])
    if name in Config.model_fields:
        return "Move it above the first section"
    if close := difflib.get_close_matches(name, section.model_fields, n=1):
        return f"Did you mean {close[0]}? Rename or remove it"
    return f"Choose from {', '.join(section.model_fields)}"
