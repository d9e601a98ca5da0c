"""A cohort's feature table."""

import hashlib
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from edge.errors import ConfigError, DataError
from edge.files import write_atomically
from host_tools.texture.binning import Histogram, pool_edges
from host_tools.texture.features import check_matrices, feature_columns, feature_values
from host_tools.texture.journal import Entry, note, open_journal, read_journal
from host_tools.texture.lesions import by_kind, read_lesion
from host_tools.texture.provenance import hash_file, hash_inputs, versions, write_record
from host_tools.texture.readers.formats import is_picture
from host_tools.texture.settings import Settings
from host_tools.texture.sources import Source, read_sources
from host_tools.texture.table import format_values, is_replaceable, status, write_features
from host_tools.texture.workers import Failure, map_sources


@dataclass(frozen=True)
class Extraction:
    """What became of each lesion, in the manifest's order."""

    sources: list[Source]
    outcomes: list[Entry | Failure]
    resumed: int

    @property
    def failures(self) -> list[Failure]:
        return [each for each in self.outcomes if isinstance(each, Failure)]

    @property
    def n_cut(self) -> int:
        """How many lesions lost voxels to the cuts."""
        return sum(isinstance(one, Entry) and one.kept < one.outlined for one in self.outcomes)

    @property
    def warnings(self) -> dict[str, list[Source]]:
        """The lesions that met each kind of trouble."""
        pairs = zip(self.sources, self.outcomes, strict=True)
        return by_kind((source, one.warnings) for source, one in pairs if isinstance(one, Entry))


@dataclass(frozen=True)
class _Job:
    """All that decides a lesion's results, besides its files."""

    settings: Settings
    summaries: bool
    versions: dict[str, str]

    def key(self, source: Source, hashes: dict[str, str]) -> str:
        return hashlib.sha256(repr((self, source.segment, hashes)).encode()).hexdigest()


def extract(
    manifest: Path,
    table: Path,
    settings: Settings,
    *,
    summaries: bool = False,
    matrices: Path | None = None,
    drawings: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Extraction:
    """Write a row for each lesion to `table`, and the settings, versions and hashes beside it.

    `matrices` and `drawings` are folders that get a .npy and a .png file for each lesion. Lesions
    that an unfinished run measured, from the same files with the same settings, are not redone.
    """
    sources = read_sources(manifest, for_splitting=False)
    _check_output(table, manifest)
    if table.exists() and not any(source.is_found for source in sources):
        raise DataError(
            f"{manifest}: none of its images exists, such as {sources[0].image}, so {table} is "
            "left as it was. Check the paths, and that their disk is mounted."
        )
    each = partial(map_sources, jobs=jobs, scheduler=scheduler)
    if settings.binning.rule == "pooled" and settings.binning.edges is None:
        found = each(partial(_histogram, settings), sources, "Pooling")
        if histograms := [one for one in found if not isinstance(one, Failure)]:
            settings = replace(settings, binning=pool_edges(settings.binning, histograms))
    job = _Job(settings, summaries, versions())
    folders = {suffix: path for suffix, path in ((".npy", matrices), (".png", drawings)) if path}

    journal_path = table.with_name(f".{table.name}.resume")
    done: dict[int, Entry | Failure] = {}
    if earlier := read_journal(journal_path):
        for index, hashes in enumerate(each(hash_inputs, sources, "Checking")):
            key = "" if isinstance(hashes, Failure) else job.key(sources[index], hashes)
            if (entry := earlier.get(key)) and _files_match(
                entry, _files(folders, index, sources[index])
            ):
                done[index] = entry
    rest = {index: source for index, source in enumerate(sources) if index not in done}

    measure = partial(_measure, job, tuple(folders), 1 if jobs else None)
    slow = bool(drawings or settings.voxel_mm)
    with open_journal(journal_path) as journal:
        results = each(measure, list(rest.values()), "Extracting", slow=slow)
        for index, result in zip(rest, results, strict=True):
            if isinstance(result, Failure):
                done[index] = result
                continue
            entry, contents = result
            for suffix, path in _files(folders, index, sources[index]).items():
                write_atomically(path, contents[suffix])
            note(journal, entry)
            done[index] = entry

    outcomes = [done[index] for index in range(len(sources))]
    extraction = Extraction(sources, outcomes, resumed=len(sources) - len(rest))
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, Failure):  # An earlier run's files would pass for this one's.
            for path in _files(folders, index, sources[index]).values():
                path.unlink(missing_ok=True)
    _write(table, extraction, job)
    if not extraction.failures:  # Otherwise the next run, with those mended, redoes only them.
        journal_path.unlink(missing_ok=True)
    return extraction


def _check_output(table: Path, manifest: Path) -> None:
    if table.is_dir() or table.suffix.lower() != ".csv":
        raise ConfigError(f"{table}: the table is a CSV file. Give a name such as features.csv.")
    if table.resolve() in (manifest.resolve(), (manifest / "manifest.csv").resolve()):
        raise ConfigError(
            f"{table}: is the manifest, and would be overwritten. Choose another name."
        )
    if not is_replaceable(table):
        raise ConfigError(
            f"{table}: exists, and is not a table as this command writes it. Choose another name, "
            "or delete it."
        )


def _histogram(settings: Settings, source: Source) -> Histogram:
    return read_lesion(source, settings).histogram


def _measure(
    job: _Job, suffixes: Sequence[str], threads: int | None, source: Source
) -> tuple[Entry, dict[str, bytes]]:
    """A lesion's values, and its files as bytes: a worker may not see the output folder."""
    hashes = hash_inputs(source)
    lesion = read_lesion(source, job.settings)
    counts = lesion.matrices(job.settings, threads=threads)
    warnings = [*lesion.warnings, *check_matrices(lesion, counts, job.settings)]
    contents = {}
    if ".npy" in suffixes:
        np.save(buffer := io.BytesIO(), counts)
        contents[".npy"] = buffer.getvalue()
    if ".png" in suffixes:
        from host_tools.texture.drawing import draw_lesion

        contents[".png"] = draw_lesion(lesion, counts, job.settings)
    entry = Entry(
        key=job.key(source, hashes),
        hashes=hashes,
        files={suffix: hashlib.sha256(data).hexdigest() for suffix, data in contents.items()},
        outlined=lesion.outlined,
        kept=int(np.count_nonzero(lesion.mask)),
        volume_mm3=lesion.volume_mm3,
        warnings=warnings,
        cells=format_values(feature_values(counts, job.settings, summaries=job.summaries)),
    )
    return entry, contents


def _files(folders: dict[str, Path], index: int, source: Source) -> dict[str, Path]:
    """Where a lesion's files go, by suffix. The row's number keeps equal names apart."""
    words = re.findall(r"\w+", f"{source.image.stem.removesuffix('.nii')} {source.segment}")
    stem = "-".join([f"{index + 1:04}", *words])[:60]
    return {suffix: folder / f"{stem}{suffix}" for suffix, folder in folders.items()}


def _files_match(entry: Entry, paths: dict[str, Path]) -> bool:
    return all(
        path.is_file() and hash_file(path) == entry.files.get(suffix)
        for suffix, path in paths.items()
    )


def _write(table: Path, extraction: Extraction, job: _Job) -> None:
    found = (source for source in extraction.sources if source.is_found)
    ndim = 2 if is_picture(next(found, extraction.sources[0]).image) else 3
    columns = feature_columns(ndim, job.settings, summaries=job.summaries)
    write_features(table, columns, extraction.sources, extraction.outcomes)
    lesions = [
        {"row": row, "status": status(outcome)}
        | (outcome.hashes if isinstance(outcome, Entry) else {})
        for row, outcome in enumerate(extraction.outcomes, 1)
    ]
    write_record(table, job.settings, job.versions, lesions)
