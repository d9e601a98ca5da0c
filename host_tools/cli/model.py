"""Commands that train, export and run a tactile model."""

import json
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.entry import new_app
from host_tools.tactile.settings import (
    ARCHITECTURES,
    RECIPES,
    RESNET_18,
    SCRATCH_EPOCHS,
    Settings,
    choose,
)

if TYPE_CHECKING:
    from edge.inference.card import Card
    from edge.inference.verdict import Prediction
    from edge.manifest import Sample

app = new_app()

Dataset = Annotated[
    Path, typer.Argument(help="A CSV of image,label; a folder for each class; or a bench's store.")
]
Model = Annotated[Path, typer.Argument(help="A .tflite file written by palpa export.")]
ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The .tflite file to write.")]
Arch = Annotated[str, typer.Option(help=f"The network: {', '.join(ARCHITECTURES)}.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Sets the splits and every draw.")]
Weights = Annotated[
    str | None,
    typer.Option(help=f"A Hugging Face name or a .safetensors file.  [default: {RESNET_18}]"),
]
Scratch = Annotated[bool, typer.Option("--scratch", help="Start from random weights.")]
Epochs = Annotated[
    int | None,
    typer.Option(
        min=0,
        help="Passes that train the body; with 0 only the head is fitted.  "
        f"[default: 0, or {SCRATCH_EPOCHS} from scratch]",
    ),
]
Coverage = Annotated[float, typer.Option(help="How often a prediction set holds the true class.")]


@app.command()
def train(
    dataset: Dataset,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
    recipe: Annotated[
        str, typer.Option(help=f"How frames are varied: {', '.join(RECIPES)}.")
    ] = Settings.recipe,
    arch: Arch = Settings.arch,
    seed: Seed = Settings.seed,
    weights: Weights = None,
    scratch: Scratch = False,
    epochs: Epochs = None,
    coverage: Coverage = Settings.coverage,
) -> None:
    """Train a tactile classifier, and calibrate it on groups that it did not see.

    Example: palpa train phantoms/manifest.csv -o run
    """
    settings = choose(recipe, arch, seed, weights, scratch, epochs, coverage)
    samples = load_for_training(dataset)
    from host_tools.datasets.loading import lacks_groups
    from host_tools.reports.class_cautions import class_cautions
    from host_tools.tactile.training import train_into

    groups = len({sample.group for sample in samples})
    typer.echo(
        f"Training {arch} with the {recipe} recipe on {len(samples)} frames in {groups} groups."
    )
    counts = sorted(Counter(sample.label for sample in samples).items())
    typer.echo(f"Classes: {', '.join(f'{label} ({count})' for label, count in counts)}.")
    if lacks_groups(samples):
        typer.echo(
            "Each frame is its own group. If frames share a press or a specimen, name it in a "
            "'group' column, or the figures and the confidence will be too high."
        )
    run = train_into(output, samples, settings)
    _print_metrics(run.card, "held-out")
    cautions = class_cautions(run.classes, run.held_out.labels, run.held_out.logits.argmax(axis=1))
    typer.echo("\n".join([*cautions, *run.findings.lines()]))
    typer.echo(f"Wrote {output}. Next: palpa export {output} -o model.tflite")


@app.command()
def export(
    run: Annotated[Path, typer.Argument(help="A folder written by palpa train.")],
    output: ModelOutput,
) -> None:
    """Write a run as one checked .tflite file: int8 body, temperature baked in, card inside.

    Example: palpa export run -o model.tflite
    """
    from host_tools.tactile.export import build_model, write_model
    from host_tools.tactile.run import load_run

    trained = load_run(run)
    model = build_model(trained, str(run))
    write_model(model, output)
    cost = trained.cost
    typer.echo(
        f"A linear probe is {cost.float_accuracy:.1%} right on the float body and "
        f"{cost.int8_accuracy:.1%} on the int8 one "
        f"(ECE {cost.float_ece:.3f} and {cost.int8_ece:.3f})."
    )
    if model.card.simulated:
        typer.echo("It was trained only on simulation, so a bench with a real camera refuses it.")
    typer.echo(f"Wrote {output}: model {model.id}, {output.stat().st_size / 1e6:.1f} MB.")


@app.command()
def predict(
    model: Model,
    datasets: Annotated[list[Path], typer.Argument(help="Datasets, image files or folders.")],
    reference: Annotated[
        Path | None, typer.Option(help="The gel before contact, for images that have no reference.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object an image.")] = False,
) -> None:
    """Classify images as the Pi would.

    Example: palpa predict model.tflite phantoms/manifest.csv --json
    """
    from dataclasses import replace

    from edge.inference.classifier import Classifier
    from host_tools.datasets.loading import load_dataset
    from host_tools.tactile.prediction import classify_samples

    classifier = Classifier.load(model)
    samples = [
        replace(sample, reference=sample.reference or reference)
        for dataset in datasets
        for sample in load_dataset(dataset, labelled=False)
    ]
    if classifier.card.simulated and not all(sample.simulated for sample in samples):
        typer.echo(f"Note: {model} was trained only on simulated frames.", err=True)
    lines = []
    try:
        for sample, each in zip(samples, classify_samples(classifier.model, samples), strict=True):
            lines.append(
                json.dumps({"image": str(sample.image), **each.prediction.model_dump()})
                if as_json
                else f"{sample.image}  {_in_words(each.prediction)}"
            )
    finally:
        # After the progress bar, which would cut into them, and also if a later file is bad.
        sys.stdout.writelines(f"{line}\n" for line in lines)


@app.command()
def recalibrate(
    model: Model,
    dataset: Dataset,
    output: ModelOutput,
    coverage: Annotated[
        float | None, typer.Option(help="Of the prediction sets.  [default: the model's]")
    ] = None,
    all_gels: Annotated[
        bool, typer.Option("--all-gels", help="Also use presses from before the newest gel.")
    ] = False,
) -> None:
    """Refit the temperature and thresholds on a few dozen new labelled presses.

    Example: palpa recalibrate model.tflite store -o model-2.tflite
    """
    from edge.inference.classifier import Classifier
    from host_tools.datasets.loading import load_dataset
    from host_tools.tactile import recalibration
    from host_tools.tactile.conditions import on_newest_gel, with_references_for
    from host_tools.tactile.export import write_model

    classifier = Classifier.load(model)
    if output.exists() and output.samefile(model):
        raise typer.BadParameter("That is the model itself. Choose a new name.", param_hint="-o")
    listed = load_dataset(dataset)
    on_gel = listed if all_gels else on_newest_gel(listed)
    note_left_out(len(listed) - len(on_gel), "from earlier gels")
    samples = with_references_for(classifier.card, on_gel)
    note_left_out(len(on_gel) - len(samples), "without a reference")
    done = recalibration.recalibrate(classifier, samples, str(dataset), coverage)
    note_left_out(done.trained_on, "that the model was trained on")
    note_left_out(done.wrong_force, "at another force than the model's")
    write_model(done.model, output)
    typer.echo(
        f"On {done.used} presses, the old temperature of {classifier.card.temperature:.2f} gave "
        f"an ECE of {done.metrics_before['ece']:.3f}."
    )
    _print_metrics(done.model.card, "newly pressed")
    if done.knew_groups:
        typer.echo(
            "The model was trained on some of these groups, which flatters the figures, so its "
            "confidence was only allowed to fall."
        )
    typer.echo(f"Wrote {output}: model {done.model.id}. Next: palpa deploy {output}")


def load_for_training(dataset: Path) -> "list[Sample]":
    # Asked first, so that nobody installs the host's extra only to be told of this one.
    if not find_spec("keras"):
        raise ModuleNotFoundError(name="keras")
    from host_tools.datasets.loading import load_dataset
    from host_tools.tactile.conditions import with_references_alike

    listed = load_dataset(dataset)
    samples = with_references_alike(listed)
    note_left_out(len(listed) - len(samples), "without a reference")
    if not samples[0].reference and any(sample.reference for sample in listed):
        typer.echo("Most presses have no reference, so none is used.")
    return samples


def note_left_out(count: int, which: str) -> None:
    if count:
        typer.echo(f"Left out {count} press(es) {which}.")


def _print_metrics(card: "Card", which: str) -> None:
    metrics = card.metrics
    typer.echo(
        f"On {metrics['held_out_groups']:.0f} {which} groups, in int8, at temperature "
        f"{card.temperature:.2f} (95% intervals in brackets):"
    )
    for title, prefix in (("clean", "clean_"), ("degraded", "degraded_"), ("all", "")):
        accuracy, ece = (
            [metrics[f"{prefix}{name}{end}"] for end in ("", "_low", "_high")]
            for name in ("accuracy", "ece")
        )
        typer.echo(
            f"  {title:9}"
            + "accuracy {:6.1%} [{:.1%}, {:.1%}]".format(*accuracy).ljust(35)
            + "ECE {:.3f} [{:.3f}, {:.3f}]".format(*ece)
            + f", noise floor {metrics[f'{prefix}ece_floor']:.3f}"
        )
    typer.echo(
        f"Prediction sets hold the true class {metrics['coverage']:.1%} of the time, "
        f"with {metrics['mean_set_size']:.2f} classes on average."
    )
    if card.thresholds.min_probability == 0:
        typer.echo(
            f"There are too few groups to promise {card.thresholds.coverage:.0%} coverage, so no "
            "verdict will be confident. Add groups, or lower --coverage."
        )


def _in_words(prediction: "Prediction") -> str:
    from host_tools.bench.wording import percent

    if prediction.confidence is None:
        return f"{prediction.verdict}: {prediction.reason}"
    others = "".join(f", or {name}" for name in (prediction.prediction_set or [])[1:])
    return f"{prediction.verdict}: {prediction.label} {percent(prediction.confidence)}{others}"
