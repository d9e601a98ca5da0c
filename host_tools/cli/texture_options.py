"""The options that all texture commands spell alike."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.errors import ConfigError

if TYPE_CHECKING:
    from host_tools.texture.settings import Settings

Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Workers.  [default: one for each core]")
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
]


class Rule(StrEnum):
    lesion = "lesion"
    window = "window"
    pooled = "pooled"


class Interpolation(StrEnum):
    linear = "linear"
    cubic = "cubic"


@dataclass(frozen=True)
class SettingsOptions:
    """The options that say how lesions are measured, as they were typed."""

    levels: Annotated[int | None, typer.Option(help="Grey levels.  [default: 32]")] = None
    binning: Annotated[
        Rule | None,
        typer.Option(
            help="Equal bins over each lesion's range or over --window, or bins that hold equal "
            "shares of all lesions' voxels.  [default: lesion]"
        ),
    ] = None
    window: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="Bin this fixed range of values."),
    ] = None
    distances: Annotated[
        list[int] | None,
        typer.Option(
            "--distance", help="Voxels to the neighbour; repeat for several.  [default: 1]"
        ),
    ] = None
    min_hu: Annotated[
        float | None, typer.Option(help="Drop CT voxels below this.  [default: -450]")
    ] = None
    max_hu: Annotated[float | None, typer.Option(help="Drop CT voxels above this.")] = None
    no_cut: Annotated[
        bool, typer.Option("--no-cut", help="Keep low voxels too, as MRI and PET need.")
    ] = False
    outlier_sigmas: Annotated[
        float | None, typer.Option(help="Drop voxels this many deviations from the mean.")
    ] = None
    voxel_mm: Annotated[
        float | None, typer.Option(help="Resample to cubic voxels of this side.")
    ] = None
    interpolation: Annotated[
        Interpolation | None, typer.Option(help="For --voxel-mm.  [default: linear]")
    ] = None
    resample_mask: Annotated[
        bool, typer.Option("--resample-mask", help="Interpolate a mask that lies on another grid.")
    ] = False

    def settings(self) -> "Settings":
        """What they ask for. Options that contradict each other are bad usage."""
        from host_tools.texture.settings import AIR_HU, Binning, Settings

        if self.no_cut and self.min_hu is not None:
            raise typer.BadParameter("Give --no-cut or --min-hu, not both.")
        if self.interpolation and self.voxel_mm is None:
            raise typer.BadParameter("--interpolation needs --voxel-mm.")
        rule = self.binning or (Rule.window if self.window else Rule.lesion)
        n_levels = Binning.n_levels if self.levels is None else self.levels
        try:
            return Settings(
                binning=Binning(rule.value, n_levels, self.window),
                distances=tuple(self.distances or Settings.distances),
                min_hu=None if self.no_cut else AIR_HU if self.min_hu is None else self.min_hu,
                max_hu=self.max_hu,
                outlier_sigmas=self.outlier_sigmas,
                voxel_mm=self.voxel_mm,
                interpolation=(self.interpolation or Interpolation.linear).value,
                resample_mask=self.resample_mask,
            )
        except ConfigError as error:
            raise typer.BadParameter(str(error)) from error


def with_settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `SettingsOptions` in the place of a command's `options`.

    Typer reads a command's options from its signature, and has no way to share a group of them.
    """
    fields = inspect.signature(SettingsOptions).parameters

    @wraps(command)
    def gather(**arguments: Any) -> None:
        options = SettingsOptions(**{name: arguments.pop(name) for name in fields})
        command(options=options, **arguments)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, own in inspect.signature(command).parameters.items()
        for parameter in (fields.values() if name == "options" else [own])
    ]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return gather
