"""The command that extracts texture features."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.entry import new_app
from host_tools.cli.texture_options import Jobs, Scheduler, SettingsOptions, with_settings_options

if TYPE_CHECKING:
    from host_tools.texture.extract import Extraction

app = new_app()


@app.command()
@with_settings_options
def extract(
    manifest: Annotated[
        Path,
        typer.Argument(
            help="A CSV with image and optionally mask, segment, label and patient; or a tactile "
            "dataset."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV table to write.")],
    options: SettingsOptions,
    saved: Annotated[
        Path | None,
        typer.Option("--settings", help="Take all of the above from an earlier .settings.json."),
    ] = None,
    summaries: Annotated[
        bool,
        typer.Option(
            "--summaries", help="Add each measure's mean and range, and IBSI's averaged and merged."
        ),
    ] = False,
    matrices: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each lesion's matrices as .npy.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each lesion's mask and matrices.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write 28 GLCM measures in each direction for every lesion or frame.

    Reads NIfTI, NRRD, MHA, DICOM series with RTSTRUCT or SEG, and pictures. A lesion that fails
    does not stop the rest, and makes the exit status 1. Run it again to resume.

    \b
    Example:
      palpa texture extract lesions.csv -o features.csv
    """
    from host_tools.texture import extract as extraction
    from host_tools.texture.provenance import read_settings

    if saved and options != SettingsOptions():
        raise typer.BadParameter("--settings replaces the options above it. Leave them out.")
    settings = read_settings(saved) if saved else options.settings()
    result = extraction.extract(
        manifest,
        output,
        settings,
        summaries=summaries,
        matrices=matrices,
        drawings=draw,
        jobs=jobs,
        scheduler=scheduler,
    )
    _report(result, output, settings.min_hu)
    if result.failures:
        raise typer.Exit(1)


def _report(result: "Extraction", output: Path, min_hu: float | None) -> None:
    total = len(result.sources)
    for kind, sources in result.warnings.items():
        which = sources[0].name + (f" and {len(sources) - 1} more" if sources[1:] else "")
        typer.echo(f"Warning: {kind}: {which}. The 'notes' column has details.", err=True)
    if result.n_cut:
        hint = "" if min_hu is None else " If the images are not CT, pass --no-cut."
        cut = f"The cuts dropped voxels from {result.n_cut} of {total}: see 'voxels_kept'."
        typer.echo(cut + hint, err=True)
    for failure in result.failures:
        typer.echo(f"Failed: {failure}", err=True)
    resumed = f" ({result.resumed} in an earlier run)" if result.resumed else ""
    typer.echo(f"Measured {total - len(result.failures)} of {total}{resumed}. Wrote {output}.")
