"""What a texture manifest or a tactile dataset lists."""

import os
import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import Path

from edge.errors import DataError
from edge.tables import Table, read_table
from host_tools.texture.readers.formats import is_picture, is_volume_file

_MASK_TITLES = ("mask", "segmentation", "roi_path", "roi_file", "rtstruct")
_PATIENT_TITLE = re.compile(r"(patient|subject|case|participant)[ _-]?(id|name|no|number)?|pid|mrn")


@dataclass(frozen=True)
class Source:
    """One lesion's files. `name` is its image as the manifest spells it."""

    name: str
    image: Path
    mask: Path | None = None
    segment: str = ""
    label: str = ""
    patient: str = ""
    """Lesions of one patient, or frames of one group, never stand on both sides of a split."""
    reference: Path | None = None
    place: str = ""
    """Where it is listed, for messages."""
    simulated: bool = False
    mask_name: str = ""
    blanks: tuple[str, ...] = ()
    """Columns that its row leaves empty although other rows fill them."""

    @property
    def is_found(self) -> bool:
        return "image" not in self.blanks and self.image.exists()

    @property
    def names_patient(self) -> bool:
        return self.patient != _own_patient(self.name)

    def absolute(self) -> "Source":
        return replace(
            self,
            image=self.image.absolute(),
            mask=self.mask and self.mask.absolute(),
            reference=self.reference and self.reference.absolute(),
        )


def read_sources(path: Path, *, for_splitting: bool = True) -> list[Source]:
    """The lesions of a manifest, or the frames of a tactile dataset. Their files are not opened.

    With `for_splitting`, a patient column that is filled in some rows only, or that has another
    title, is refused.
    """
    if (path / "manifest.csv").is_file():
        path /= "manifest.csv"
    if is_volume_file(path):
        raise DataError(f"{path}: is a volume. List it in a CSV with the columns image and mask.")
    if path.is_dir() or is_picture(path):
        sources = _read_dataset(path)
    else:
        table = read_table(path, ("image",))
        sources = _read_manifest(table)
        if for_splitting:
            _check_patient_title(table)
    kinds = {is_picture(each.image): each for each in reversed(sources) if each.is_found}
    if len(kinds) > 1:
        raise DataError(
            f"{kinds[True].place} is a picture, but {kinds[False].place} is not. Pictures have 4 "
            "directions and volumes 13, so list them in separate manifests."
        )
    for source in sources if for_splitting else ():
        for column in {"patient", "group"}.intersection(source.blanks):
            raise DataError(
                f"{source.place}: '{column}' is empty, so one {column} could stand on both sides "
                "of a split. Fill it in or drop the row."
            )
    return sources


def _read_manifest(table: Table) -> list[Source]:
    patient = "patient" if "patient" in table.columns else "group"
    columns = ("image", "mask", "reference", patient)
    filled = [name for name in columns if name == "image" or any(row[name] for row in table.rows)]
    # Taking the whole image for the lesion, because a title is misspelt, would go unnoticed.
    lookalikes = [
        title
        for name, title in table.columns.items()
        if name.startswith(_MASK_TITLES) or (name not in columns and _lists_masks(table, name))
    ]
    if lookalikes and "mask" not in table.columns:
        raise DataError(
            f"{table.path}: has a column {lookalikes[0]!r} but no 'mask'. Rename it, or remove it "
            "to measure whole images."
        )
    return [
        Source(
            name=row["image"],
            image=table.file(row, "image") if row["image"] else Path(),
            mask=table.file(row, "mask") if row["mask"] else None,
            segment=row["segment"],
            label=label,
            patient=name or _own_patient(row["image"]),
            reference=table.file(row, "reference") if row["reference"] else None,
            place=table.place(row),
            simulated=row["simulated"].casefold() in ("true", "yes", "1"),
            mask_name=row["mask"],
            blanks=tuple(column for column in filled if not row[column]),
        )
        for row, label, name in zip(
            table.rows, table.names("label"), table.names(patient), strict=True
        )
    ]


def _own_patient(image: str) -> str:
    """Where no patient is named each image is one, however its rows spell its path."""
    return posixpath.normpath(image.replace("\\", "/")) if image else ""


def _check_patient_title(table: Table) -> None:
    """Refuse to split by image when a column with another title joins images into patients."""
    if any(row["patient"] or row["group"] for row in table.rows):
        return
    for name, title in table.columns.items():
        pairs = {(row[name], row["image"]) for row in table.rows if row[name]}
        if _PATIENT_TITLE.fullmatch(name) and len(dict(pairs)) < len(pairs):
            raise DataError(
                f"{table.path}: has a column {title!r} but no 'patient', so one patient could "
                "stand on both sides of a split. Rename it to 'patient'."
            )


def _lists_masks(table: Table, column: str) -> bool:
    """Whether a column names a second volume, or in `label` a second picture, as MONAI's do."""
    row = table.rows[0]
    if row[column] in ("", row["image"]):
        return False
    file = table.file(row, column)
    volume = is_volume_file(file) or file.suffix.lower() == ".dcm"
    return (volume or (column == "label" and is_picture(file))) and file.is_file()


def _read_dataset(path: Path) -> list[Source]:
    from host_tools.datasets.loading import load_dataset

    folder = path if path.is_dir() else path.parent
    return [
        Source(
            name=Path(os.path.relpath(sample.image, folder)).as_posix(),
            image=sample.image,
            label=sample.label,
            patient=sample.group,
            reference=sample.reference,
            place=str(path),
            simulated=sample.simulated,
        )
        for sample in load_dataset(path, labelled=False)
    ]
