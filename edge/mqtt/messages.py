"""The JSON messages. Readers ignore fields that they do not know."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from edge.errors import DataError
from edge.mqtt.care import GelState, GelStatus, PlanStatus, Step

MAX_COMMAND_BYTES = 1 << 20
STATUS_PERIOD_S = 2.0
"""A running daemon repeats its status this often."""

Probability = Annotated[float, Field(ge=0, le=1)]
Verdict = Literal["confident", "uncertain", "unfamiliar", "retake", "unclassified"]
State = Literal[
    "idle",
    "preparing",
    "approaching",
    "holding",
    "releasing",
    "homing",
    "jogging",
    "fault",
    "offline",
]


def utc_now() -> datetime:
    return datetime.now(UTC)


def first_cause(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"]), first["msg"]])


class Message(BaseModel):
    model_config = ConfigDict(
        frozen=True, serialize_by_alias=True, allow_inf_nan=False, protected_namespaces=()
    )

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, payload: bytes | str) -> Self:
        """Raises `DataError`, naming the first thing wrong with the payload."""
        try:
            return cls.model_validate_json(payload)
        except ValidationError as error:
            raise DataError(f"Not a valid {cls.__name__.lower()}: {first_cause(error)}.") from None


class Result(Message):
    """One press. It may arrive twice: `press_id` tells a repeat."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    press_id: str = Field(description="Unique, and the name of the press's folder.")
    sequence: int = Field(ge=1, description="Counts this bench's presses. Order results by it.")
    bench: str
    time: AwareDatetime = Field(description="Of the exposure, by the bench's clock.")
    force_n: float | None = Field(description="At the exposure. Null if the gauge had failed.")
    peak_force_n: float
    simulated: bool = Field(description="True if any device was simulated or replayed.")
    model: str | None = Field(description="The id of the model in use.")
    label: str | None
    confidence: Probability | None
    probabilities: dict[str, Probability] | None
    prediction_set: list[str] | None
    verdict: Verdict
    reason: str | None = Field(description="Why the verdict is not `confident`.")
    neoplastic: Probability | None = Field(
        default=None, description="That of a neoplastic class. Only from Kudo models, with a label."
    )
    unverified: str | None = Field(default=None, description="Why the confidence is unverified.")
    crop: tuple[int, int, int, int] | None = Field(
        default=None, description="The model's window in the frame: x, y, width, height."
    )
    step: Step | None = Field(default=None, description="The step of the plan that it answers.")
    gel: GelState | None = None
    command_id: str | None = Field(default=None, description="The command that asked for it.")


class Health(Message):
    ok: bool
    detail: str = ""


class ModelStatus(Message):
    id: str
    classes: list[str]


class StageStatus(Message):
    driver: str
    homed: bool = True
    position_mm: float | None = Field(default=None, description="From home. Null for a hand stage.")
    contact_mm: float | None = Field(default=None, description="The taught contact position.")


class Status(Message):
    """The bench now. When `state` is offline, only `bench` is filled in."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    bench: str
    state: State
    fault: str | None = Field(default=None, description="What is wrong, and the remedy.")
    latched: bool = Field(default=False, description="Whether the fault stays until `reset`.")
    notice: str | None = Field(default=None, description="Why the last motion ended early.")
    time: AwareDatetime | None = Field(default=None, description="The bench's clock.")
    uptime_s: float | None = None
    simulated: bool = False
    target_n: float | None = None
    abort_n: float | None = None
    warn_n: float | None = Field(default=None, description="Where a hand should slow down.")
    tolerance_n: float | None = Field(default=None, description="Further off target is a retake.")
    sequence: int = Field(default=0, description="That of the latest stored press.")
    unsent: int = Field(default=0, description="Stored results that the broker has yet to take.")
    devices: dict[str, Health] = Field(
        default={}, description="Of gauge, camera, stage, model, disk and broker."
    )
    stage: StageStatus | None = None
    model: ModelStatus | None = None
    gel: GelStatus | None = None
    plan: PlanStatus | None = None


class Force(Message):
    """The live force, after the tare."""

    force_n: float
    position_mm: float | None = None


class Command(Message):
    """A request. An action's own arguments, such as `mm` for jog, stand beside these fields."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(min_length=1, max_length=128, description="New for each command.")
    action: str = Field(min_length=1, max_length=64)
    expires: AwareDatetime | None = Field(
        default=None, description="Refused after this time, by the bench's clock (`status.time`)."
    )

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Reply(Message):
    """The answer to a command. A press or jog is answered as it begins, the rest when done."""

    model_config = ConfigDict(extra="allow")

    id: str | None = Field(description="The command's. Null if none could be read.")
    ok: bool
    error: str | None = None


MESSAGES: dict[str, type[Message]] = {
    "result": Result,
    "status": Status,
    "force": Force,
    "command": Command,
    "reply": Reply,
}
