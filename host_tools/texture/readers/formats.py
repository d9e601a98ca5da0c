"""Which reader a path needs, and which files it stands for."""

import re
from pathlib import Path

from edge.errors import DataError
from host_tools.texture.readers.volume import Volume

_NIFTI = (".nii", ".nii.gz")
_ITK = (".nrrd", ".nhdr", ".mha", ".mhd")


def is_picture(path: Path) -> bool:
    if is_volume_file(path) or path.suffix in ("", ".csv"):  # Spares the import of OpenCV.
        return False
    from edge.images import is_image

    return is_image(path)


def is_volume_file(path: Path) -> bool:
    """NIfTI, NRRD or MetaImage. DICOM has no suffix of its own, so it is any other volume."""
    return path.name.lower().endswith(_NIFTI + _ITK)


def open_volume(path: Path) -> Volume:
    if path.name.lower().endswith(_NIFTI):
        from host_tools.texture.readers.nifti import open_nifti as reader
    elif path.name.lower().endswith(_ITK):
        from host_tools.texture.readers.itk import open_itk as reader
    else:
        from host_tools.texture.readers.dicom import open_series as reader
    return reader(path)


def files_of(path: Path) -> list[Path]:
    """A folder's visible files, a detached header with its data file, or just the file."""
    if path.is_dir():
        return sorted(f for f in path.iterdir() if f.is_file() and not f.name.startswith("."))
    if path.suffix.lower() not in (".mhd", ".nhdr"):
        return [path]
    header = path.read_text(errors="replace")
    found = re.search(r"^(?:ElementDataFile\s*=|data ?file:)\s*(.*?)\s*$", header, re.MULTILINE)
    if not found or not (data := path.parent / found[1]).is_file():
        raise DataError(
            f"{path}: the data file that it names is missing, or is a list of files. Put the one "
            "data file beside it, or save the image as .mha or .nrrd."
        )
    return [path, data]
