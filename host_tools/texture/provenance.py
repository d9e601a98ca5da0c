"""The record beside a feature table of how it was made."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from edge.errors import ConfigError
from edge.files import write_atomically
from host_tools.texture.readers.formats import files_of
from host_tools.texture.regions import check_files
from host_tools.texture.settings import Settings
from host_tools.texture.sources import Source

FORMAT_VERSION = 1
_PACKAGES = ("palpa", "numpy", "numba", "scipy", "nibabel", "SimpleITK", "pydicom")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def hash_inputs(source: Source) -> dict[str, str]:
    """The SHA-256 of each input. For several files, that of their sorted hashes.

    The names of a series' files are left out, since they are often DICOM identifiers.
    """
    check_files(source)
    hashes = {}
    for role in ("image", "mask", "reference"):
        if path := getattr(source, role):
            parts = sorted(map(hash_file, files_of(path)))
            whole = (
                parts[0] if len(parts) == 1 else hashlib.sha256("".join(parts).encode()).hexdigest()
            )
            hashes[f"{role}_sha256"] = whole
    return hashes


def record_path(table: Path) -> Path:
    return table.with_suffix(".settings.json")


def write_record(
    table: Path,
    settings: Settings,
    used: Mapping[str, str],
    lesions: Sequence[Mapping[str, object]],
) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "settings": settings.to_dict(),
        "versions": used,
        "lesions": lesions,
    }
    write_atomically(record_path(table), json.dumps(record, indent=1) + "\n")


def read_settings(path: Path) -> Settings:
    """The settings of an earlier extraction, with any pooled edges that it fitted."""
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise ConfigError(
                f"has format version {record['format_version']}, and this Palpa reads up to "
                f"{FORMAT_VERSION}. Upgrade Palpa."
            )
        return Settings.from_dict(record["settings"])
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ConfigError(
            f"{path}: not the .settings.json that 'palpa texture extract' writes beside its table."
        ) from error


def hash_file(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
