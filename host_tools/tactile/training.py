"""From samples to a run, with its temperature and thresholds fitted on held-out groups."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edge.files import new_folder
from edge.inference.card import Card
from edge.inference.neighbours import Floats
from edge.manifest import Sample
from host_tools.datasets.degradation import TEST_GROUPS, draw_degradation, groups_a_to_d
from host_tools.datasets.loading import (
    checked_frames,
    classes_of,
    data_sha256,
    group_hash,
    image_hash,
    label_indices,
)
from host_tools.datasets.splits import Split, grouped_folds, require_groups
from host_tools.tactile.conditions import gels_of, usual_force_n
from host_tools.tactile.cropping import fit_preprocessing, lighting_of
from host_tools.tactile.cross_fitting import CrossFitter, Probe
from host_tools.tactile.encoder import Encoder
from host_tools.tactile.familiarity import fit_neighbours
from host_tools.tactile.findings import examine
from host_tools.tactile.lighting import Lighting
from host_tools.tactile.quantization_cost import measure_cost
from host_tools.tactile.recipes import View, draw_view
from host_tools.tactile.run import Run, save_run
from host_tools.tactile.settings import ARCHITECTURES, Settings

# How many views of a dataset the head is fitted on. Small datasets give more views of each sample.
_PLAIN_VIEWS, _WARPED_VIEWS = 6000, 2400
_MAX_ROUNDS, _MAX_WARPED = 6, 12
FOLDS = 10
"""With five, T varies more from one dataset to the next, and is that of a weaker head."""
_CLEAN_AND_WORST = [0, 3]


def train_into(folder: Path, samples: Sequence[Sample], settings: Settings) -> Run:
    """Train and keep the run. The same call after an interruption resumes the body's training."""
    checkpoints = folder.resolve().with_name(f".{folder.resolve().name}.checkpoints")
    with new_folder(folder) as partial:
        run: Run = train(samples, settings, checkpoints=checkpoints)
        save_run(run, partial)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return run


def fit_encoder(
    samples: Sequence[Sample], settings: Settings, checkpoints: Path | None = None
) -> Encoder:
    """The window and the body. Training of the body resumes from the folder `checkpoints`."""
    preprocessing = fit_preprocessing(samples)
    # TensorFlow takes seconds to import, so it waits until the data has passed its checks.
    from host_tools.tactile.body import make_encoder

    return make_encoder(samples, preprocessing, settings, checkpoints)


# The work is spread over the cores by sample and by fold, which BLAS's own threads would only slow.
@threadpool_limits.wrap(limits=1, user_api="blas")  # type: ignore[untyped-decorator]
def train(
    samples: Sequence[Sample],
    settings: Settings,
    encoder: Encoder | None = None,
    checkpoints: Path | None = None,
    folds: int = FOLDS,
) -> Run:
    """Train on `samples`. Recipes can share the `encoder` of a frozen body."""
    require_groups(samples, 2)
    sha256, force_n = data_sha256(samples), usual_force_n(samples)
    trained_groups = sorted({group_hash(sample.group) for sample in samples})
    samples, findings = examine(samples, settings.seed)
    encoder = encoder or fit_encoder(samples, settings, checkpoints)
    labels, groups = label_indices(samples), np.array([sample.group for sample in samples])
    splits = _splits(samples, encoder, folds, settings.seed)
    # A trained body's embeddings of its own groups are unlike any others, so those are kept apart.
    final_rows = splits[0][0] if encoder.trained_groups else np.arange(len(samples))

    rng = np.random.default_rng([settings.seed, len(samples)])
    degradations = groups_a_to_d(len(samples), int(rng.integers(2**63)))
    encoded = encoder.encode(samples, degradations)
    validation = encoded.embeddings
    if settings.recipe == "robust":
        validation = _with_more_rounds(validation, samples, encoder, rng)
    strengths = ARCHITECTURES[settings.arch].strengths
    fitter = CrossFitter(validation, labels, groups, splits, strengths)
    if settings.recipe == "robust":
        probe = _with_or_without_warps(fitter, validation, samples, encoder, rng)
    else:
        probe = fitter.probe(_warped_views(samples, encoder, settings.recipe, rng, times=3))
    head, held_out = fitter.fit(probe, final_rows, settings.seed)

    known = encoded.embeddings
    temperature = held_out.fit_temperature()
    quality = [each for views in encoded.quality for each in views]
    thresholds = held_out.fit_thresholds(temperature, settings.coverage, quality)
    pairs = [[views[i] for i in _CLEAN_AND_WORST] for views in degradations]
    exact = encoder.encode(samples, pairs, int8=False).embeddings[..., : head.features]
    cost = measure_cost(exact, known[:, _CLEAN_AND_WORST, : head.features], labels, groups, splits)

    card = Card(
        classes=classes_of(samples),
        preprocessing=encoder.preprocessing,
        temperature=temperature,
        thresholds=thresholds,
        force_n=force_n,
        simulated=all(sample.simulated for sample in samples),
        gels=gels_of(samples),
        architecture=settings.arch,
        recipe=settings.recipe,
        seed=settings.seed,
        data_sha256=sha256,
        trained_on=sorted({image_hash(sample.image) for sample in samples}),
        trained_groups=trained_groups,
        metrics=held_out.metrics(temperature, thresholds) | cost.metrics(),
        known_answer=(head.logits(known[0, 0]) / temperature).tolist(),
    )
    return Run(
        settings=settings,
        card=card,
        encoder=encoder,
        head=head,
        neighbours=fit_neighbours(
            known[final_rows], labels[final_rows], groups[final_rows], head, strengths
        ),
        known_crop=encoder.preprocessing.crop(*checked_frames(encoder.preprocessing, samples[0])),
        held_out=held_out,
        findings=findings,
        cost=cost,
    )


def _splits(samples: Sequence[Sample], encoder: Encoder, folds: int, seed: int) -> list[Split]:
    if not encoder.trained_groups:
        return grouped_folds(samples, folds, seed)
    seen = np.array([sample.group in encoder.trained_groups for sample in samples])
    return [(np.flatnonzero(seen), np.flatnonzero(~seen))]


def _with_more_rounds(
    first: Floats, samples: Sequence[Sample], encoder: Encoder, rng: np.random.Generator
) -> Floats:
    """Groups A to D again and again, with new blur and noise each round."""
    more = min(math.ceil(_PLAIN_VIEWS / first[..., 0].size), _MAX_ROUNDS) - 1
    if not more:
        return first
    views = [[View(draw_degradation(group, rng)) for group in "BCD" * more] for _ in samples]
    rounds = np.split(encoder.embed_views(samples, views), more, axis=1)
    return np.concatenate([first, *(part for each in rounds for part in (first[:, :1], each))], 1)


def _with_or_without_warps(
    fitter: CrossFitter,
    plain: Floats,
    samples: Sequence[Sample],
    encoder: Encoder,
    rng: np.random.Generator,
) -> Probe:
    """Warps harm where a class is always pressed one way round, so a few are tried first."""
    lighting = lighting_of(encoder.preprocessing, samples)
    few = _warped_views(samples, encoder, "robust", rng, 1, lighting)
    without, mixed = fitter.probe(plain), fitter.probe(np.concatenate([plain, few], axis=1))
    if without.loss <= mixed.loss:
        return without
    more = _warped_views(samples, encoder, "robust", rng, 3, lighting)
    # More plain views would tie the head to this gel, which no held-out group can reveal.
    warped = fitter.probe(np.concatenate([plain[:, : len(TEST_GROUPS)], few, more], axis=1))
    return warped if warped.loss < without.loss else mixed


def _warped_views(
    samples: Sequence[Sample],
    encoder: Encoder,
    recipe: str,
    rng: np.random.Generator,
    times: int,
    lighting: Lighting | None = None,
) -> Floats:
    count = times * min(math.ceil(_WARPED_VIEWS / len(samples)), _MAX_WARPED)
    views = [[draw_view(recipe, rng, lighting) for _ in range(count)] for _ in samples]
    return encoder.embed_views(samples, views)
