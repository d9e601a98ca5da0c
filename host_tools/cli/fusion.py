"""Commands that study, fit and explain texture classifiers."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.entry import new_app
from edge.errors import ConfigError, DataError
from host_tools.cli.texture_options import Jobs, Scheduler, SettingsOptions, with_settings_options
from host_tools.fusion import catalogue
from host_tools.fusion.catalogue import Protocol, Scheme
from host_tools.reports.folder import check_folder, claim_folder

if TYPE_CHECKING:
    from host_tools.texture.sources import Source

app = new_app()

Labelled = Annotated[
    Path,
    typer.Argument(help="A CSV with image, mask, label and patient; or a tactile dataset."),
]
ModelFile = Annotated[Path, typer.Argument(help="A model from 'palpa texture fit'.")]
Lesions = Annotated[Path, typer.Argument(help="A manifest, a tactile dataset, or one image.")]
Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder for the report.")]
Mask = Annotated[Path | None, typer.Option(help="The mask of one image.")]
Segment = Annotated[str, typer.Option(help="Which segment of that mask.")]
Reference = Annotated[Path | None, typer.Option(help="The gel's reference frame for one picture.")]
Positive = Annotated[
    str | None, typer.Option(metavar="LABEL", help="Which of two classes is the positive one.")
]
SkipUnusable = Annotated[
    bool, typer.Option("--skip-unusable", help="Go on without lesions that cannot be measured.")
]
Seed = Annotated[int, typer.Option(min=0, help="Decides the splits and all other chance.")]


@app.command()
@with_settings_options
def study(
    manifest: Labelled,
    *,
    output: Folder,
    methods: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help=f"Any of {', '.join(catalogue.DEFAULT)}, which are the default; and "
            f"{', '.join(catalogue.NETWORKS)}, which are slow and need the 'train' extra; or all.",
        ),
    ] = "default",
    repeats: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Two-fold splits.  [default: 100]")
    ] = None,
    split: Annotated[Scheme, typer.Option(help="Always by patient.")] = Scheme.TWO_FOLD,
    protocol: Annotated[
        Protocol,
        typer.Option(help="'paper' also selects on the test halves, which flatters the result."),
    ] = Protocol.NESTED,
    positive: Positive = None,
    skip_unusable: SkipUnusable = False,
    seed: Seed = 0,
    weights: Annotated[
        str, typer.Option(help="VGG16's weights: a hub name or a .safetensors file.")
    ] = catalogue.VGG16_WEIGHTS,
    options: SettingsOptions,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Compare texture classifiers on held-out patients, and write a report.

    Writes report.html and metrics.json. Lesion volume alone is always among the methods. Run it
    again to resume, or to add methods or repeats.

    \b
    Example:
      palpa texture study lesions.csv -o study --methods mghm,ehm --repeats 20
    """
    settings = options.settings()
    try:
        names = catalogue.method_names([name for name in methods.split(",") if name.strip()])
    except ConfigError as error:
        raise typer.BadParameter(str(error), param_hint="--methods") from error
    if repeats and split == Scheme.LEAVE_ONE_OUT:
        raise typer.BadParameter("Leave-one-out has no repeats. Leave --repeats out.")
    catalogue.require_keras(names)
    check_folder(output, "texture study")

    from host_tools.fusion.cohort import read_cohort
    from host_tools.fusion.study import run_study
    from host_tools.reports.terminal import print_table
    from host_tools.reports.texture_study import cautions, write_study
    from host_tools.reports.texture_tables import comparison

    cohort = read_cohort(
        manifest,
        settings,
        names,
        positive=positive,
        skip_unusable=skip_unusable,
        seed=seed,
        jobs=jobs,
    )
    _warn(cohort.skipped, "Skipped")
    claim_folder(output, "texture study")
    results = run_study(
        cohort,
        names,
        scheme=split,
        repeats=repeats or catalogue.REPEATS,
        protocol=protocol,
        progress_folder=output / ".progress",
        jobs=jobs,
        scheduler=scheduler,
        vgg16_weights=weights,
    )
    report = write_study(results, output)
    print_table(comparison(results))
    _warn(cautions(results))
    typer.echo(f"Wrote {report}.")


@app.command()
@with_settings_options
def fit(
    manifest: Labelled,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The model to write, a .npz file.")
    ],
    method: Annotated[
        str,
        typer.Option(help="One of a study's methods. 'auto' chooses among the fast ones."),
    ] = catalogue.AUTO,
    positive: Positive = None,
    skip_unusable: SkipUnusable = False,
    seed: Seed = 0,
    options: SettingsOptions,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a texture classifier with calibrated probabilities, and save it with its binning.

    \b
    Example:
      palpa texture fit lesions.csv -o model.npz
    """
    settings = options.settings()
    try:
        method = catalogue.model_method(method)
    except ConfigError as error:
        raise typer.BadParameter(str(error), param_hint="--method") from error
    _refuse_to_replace(output, manifest)
    catalogue.require_keras([method])

    from host_tools.fusion.cohort import read_cohort
    from host_tools.fusion.model import fit_model
    from host_tools.reports.terminal import print_table
    from host_tools.reports.texture_tables import candidates

    cohort = read_cohort(
        manifest,
        settings,
        [method],
        positive=positive,
        skip_unusable=skip_unusable,
        seed=seed,
        jobs=jobs,
    )
    listed = [*cohort.sources, *(each.source for each in cohort.skipped)]
    _refuse_to_replace(output, *_files(listed))
    _warn(cohort.skipped, "Skipped")
    _warn(cohort.warnings)
    model = fit_model(cohort, method, jobs=jobs, scheduler=scheduler)
    model.save(output)
    table = candidates(model.choice)
    print_table(table)
    _warn(model.cautions)
    typer.echo(f"{table.caption}\nWrote {output}, for the classes {', '.join(model.classes)}.")


@app.command()
def predict(
    model: ModelFile,
    lesions: Lesions,
    mask: Mask = None,
    segment: Segment = "",
    reference: Reference = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a CSV table instead of printing.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object a lesion.")] = False,
    jobs: Jobs = None,
) -> None:
    """Score new lesions with a texture model.

    A lesion that cannot be measured does not stop the rest, and makes the exit status 1.

    \b
    Examples:
      palpa texture predict model.npz new.csv -o predictions.csv
      palpa texture predict model.npz scan.nii.gz --mask mask.nii.gz --json
    """
    from edge.tables import write_table
    from host_tools.fusion import prediction
    from host_tools.fusion.measuring import warnings_of
    from host_tools.fusion.model import TextureModel
    from host_tools.texture.workers import Failure

    loaded = TextureModel.load(model)
    sources = prediction.new_sources(lesions, mask, segment, reference)
    if output:
        _refuse_to_replace(output, model, lesions, *_files(sources))
    measured = prediction.measure_for(loaded, sources, loaded.methods, jobs)
    answers = list(zip(sources, prediction.predict(loaded, measured), strict=True))
    if output:
        write_table(output, *prediction.as_table(loaded.classes, answers))
    for source, answer in answers:
        if as_json:
            fields = answer.model_dump(mode="json", exclude={"neoplastic"})
            names = {"image": source.name, "mask": source.mask_name or None}
            typer.echo(json.dumps({**names, "segment": source.segment or None, **fields}))
        elif not output:
            said = f"{answer.label} {answer.confidence:.1%}, " if answer.label else ""
            typer.echo(f"{source.name} {source.segment}".strip() + f": {said}{answer.verdict}")
    failures = [each for each in measured if isinstance(each, Failure)]
    _warn([*loaded.cautions, *warnings_of(measured)])
    _warn(failures, "Failed")
    if output and not as_json:
        typer.echo(f"Scored {len(sources) - len(failures)} of {len(sources)}. Wrote {output}.")
    if failures:
        raise typer.Exit(1)


@app.command()
def explain(
    model: ModelFile,
    lesions: Lesions,
    output: Folder,
    mask: Mask = None,
    segment: Segment = "",
    reference: Reference = None,
    limit: Annotated[int, typer.Option(min=1, help="Explain only the first so many.")] = 4,
    jobs: Jobs = None,
) -> None:
    """Draw SHAP maps of each group of a lesion's matrices.

    \b
    Example:
      palpa texture explain model.npz scan.nii.gz --mask mask.nii.gz -o explained
    """
    from host_tools.fusion import explanation, prediction
    from host_tools.fusion.model import TextureModel
    from host_tools.reports.texture_explanations import write_explanations

    check_folder(output, "texture explain")
    loaded = TextureModel.load(model)
    sources = prediction.new_sources(lesions, mask, segment, reference)
    explained, failures = explanation.explain_all(loaded, sources[:limit], jobs)
    _warn(failures, "Failed")
    if explained:
        claim_folder(output, "texture explain")
        report = write_explanations(loaded, explained, output)
        more = " Raise --limit for more." if sources[limit:] else ""
        typer.echo(f"Explained {len(explained)} of {len(sources)}.{more} Wrote {report}.")
    if failures:
        raise typer.Exit(1)


def _warn(lines: Iterable[object], kind: str = "Warning") -> None:
    for line in lines:
        typer.echo(f"{kind}: {line}", err=True)


def _files(sources: Iterable["Source"]) -> list[Path]:
    return [path for each in sources for path in (each.image, each.mask, each.reference) if path]


def _refuse_to_replace(output: Path, *inputs: Path) -> None:
    if not output.exists():
        return
    files = (each / "manifest.csv" if each.is_dir() else each for each in inputs)
    if output.is_dir() or any(each.exists() and output.samefile(each) for each in files):
        raise DataError(f"{output}: is a folder or one of the inputs. Name a new file with -o.")
