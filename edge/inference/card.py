"""A model's card: all that is needed to use the network rightly, and where it came from."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from edge.errors import ModelError
from edge.inference.preprocessing import Preprocessing
from edge.inference.verdict import Thresholds

FORMAT_VERSION = 2
FORCE_TOLERANCE = 0.25
"""How far from the training force a press may be, as a share of it."""


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    classes: list[Annotated[str, Field(min_length=1)]] = Field(min_length=2)
    preprocessing: Preprocessing
    temperature: float = Field(gt=0, lt=1e30)
    """Already divided into the network's last layer."""
    thresholds: Thresholds
    force_n: float | None = Field(default=None, gt=0)
    """The median force of the training presses, where they recorded one."""
    simulated: bool
    """Whether every training frame was simulated."""
    gels: list[str] = []
    """The gels on which the temperature was fitted, where the presses named them."""
    architecture: str
    recipe: str
    seed: int
    data_sha256: str
    trained_on: list[str] = []
    """The start of each training image's SHA-256, so that nothing is tested on one unawares."""
    trained_groups: list[str] = []
    """The start of the SHA-256 of each training group's name."""
    recalibrated_from: str | None = None
    """The id of the model whose temperature and thresholds were refitted to make this one."""
    calibrated_on: list[str] = []
    """As `trained_on`, for the images of that recalibration."""
    metrics: dict[str, float] = {}
    """Measured on held-out groups."""
    known_answer: list[float]
    """The calibrated logits of the crop that travels with the card."""

    @model_validator(mode="after")
    def _classes_agree(self) -> Self:
        if not len(set(self.classes)) == len(self.classes) == len(self.known_answer):
            raise ValueError("classes must be distinct, with one known logit each")
        return self

    def suits_force(self, force_n: float) -> bool:
        return self.force_n is None or abs(force_n / self.force_n - 1) <= FORCE_TOLERANCE

    def check_bench(
        self,
        *,
        real_camera: bool,
        frame_size: tuple[int, int] | None = None,
        target_n: float | None = None,
    ) -> None:
        """Refuse a bench that this model cannot serve. `frame_size` is (width, height)."""
        if real_camera and self.simulated:
            raise ModelError(
                "the model was trained only on simulated frames, so its answers about a real "
                "camera's would mean nothing. Collect presses on this bench and train on them."
            )
        size = (self.preprocessing.frame_width, self.preprocessing.frame_height)
        if frame_size is not None and frame_size != size:
            raise ModelError(
                f"the camera gives {frame_size[0]} × {frame_size[1]} frames, but the model takes "
                f"{size[0]} × {size[1]}. Set the camera to that size, or train on its frames."
            )
        if target_n is not None and not self.suits_force(target_n):
            raise ModelError(
                f"press.target_n is {target_n:g} N, but the model was trained at "
                f"{self.force_n:.2g} N. Press with that force, or train at this one."
            )
