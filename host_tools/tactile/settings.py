"""The choices of a training run."""

from dataclasses import dataclass

from edge.errors import ConfigError

CROP_SIZE = 224
RESNET_18 = "timm/resnet18.a1_in1k"
RECIPES = ("clean", "blur", "noise", "robust")
SCRATCH_EPOCHS = 40


@dataclass(frozen=True)
class Stage:
    channels: int
    stride: int = 1
    dilation: int = 1
    blocks: int = 2


@dataclass(frozen=True)
class Architecture:
    working_size: int
    """The side to which the network first shrinks the crop."""
    stages: tuple[Stage, ...]
    weights: str | None = RESNET_18
    stem_kernel: int = 7

    @property
    def strengths(self) -> int:
        """How many features of the embedding come before the correlations: two for each channel."""
        return 2 * sum(stage.channels for stage in self.stages)


ARCHITECTURES = {
    "compact": Architecture(160, (Stage(64), Stage(128, 2), Stage(256, 2, dilation=2))),
    "paper": Architecture(CROP_SIZE, (Stage(64), Stage(128, 2), Stage(256, dilation=2))),
    "tiny": Architecture(
        160,
        (Stage(16, blocks=1), Stage(32, 2, blocks=1), Stage(64, 2, dilation=2)),
        weights=None,
        stem_kernel=5,
    ),
}


@dataclass(frozen=True)
class Settings:
    recipe: str = "robust"
    arch: str = "compact"
    seed: int = 0
    weights: str | None = RESNET_18
    """A hub name or a file. None starts from random weights."""
    epochs: int = 0
    """Passes that train the body. With none, only the head is fitted."""
    coverage: float = 0.9

    def __post_init__(self) -> None:
        for option, value, known in (
            ("--recipe", self.recipe, RECIPES),
            ("--arch", self.arch, ARCHITECTURES),
        ):
            if value not in known:
                raise ConfigError(f"{option} is {value!r}. Choose one of: {', '.join(known)}.")
        if not 0 < self.coverage < 1:
            raise ConfigError(f"--coverage is {self.coverage:g}. Give a share, as in 0.9.")

    @property
    def frozen(self) -> bool:
        return self.epochs == 0


def choose(
    recipe: str = Settings.recipe,
    arch: str = Settings.arch,
    seed: int = Settings.seed,
    weights: str | None = None,
    scratch: bool = False,
    epochs: int | None = None,
    coverage: float = Settings.coverage,
) -> Settings:
    """Settings from a command's options, where None asks for the default."""
    if scratch and weights:
        raise ConfigError("--scratch starts from no weights. Leave out either it or --weights.")
    if not scratch and not weights and arch in ARCHITECTURES:
        weights = ARCHITECTURES[arch].weights
    if epochs is None:
        epochs = 0 if weights else SCRATCH_EPOCHS
    return Settings(recipe, arch, seed, weights, epochs, coverage)
