"""The `.tflite` file: a network with a ZIP archive after it, which interpreters ignore.

TFLite's own metadata tools attach files in the same way. Reading one runs no native code.
"""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from edge.errors import ModelError
from edge.images import Frame
from edge.inference.card import FORMAT_VERSION, Card
from edge.inference.neighbours import Neighbours

MAX_BYTES = 64 * 2**20
DEMO_MODEL = Path(__file__).with_name("demo.tflite")

_CARD, _KNOWN_CROP, _NEIGHBOURS, _CONTENTS = (
    "card.json",
    "known_crop",
    "neighbours",
    "contents.json",
)


@dataclass(frozen=True)
class ModelFile:
    network: bytes
    card: Card
    known_crop: Frame
    neighbours: Neighbours
    _read_from: bytes | None = field(default=None, init=False, repr=False)
    """Another library version may spell the same card differently, and the id must not change."""

    @cached_property
    def id(self) -> str:
        """The first 12 digits of the file's SHA-256, which name the model in results."""
        return hashlib.sha256(self.to_bytes()).hexdigest()[:12]

    def to_bytes(self) -> bytes:
        if self._read_from is not None:
            return self._read_from
        usual_logits = self.neighbours.usual_logits
        contents = {
            "network_bytes": len(self.network),
            "network_sha256": hashlib.sha256(self.network).hexdigest(),
            "features": self.neighbours.features,
            "usual_logits": None if usual_logits is None else usual_logits.tolist(),
        }
        version = max(self.card.format_version, FORMAT_VERSION)
        card = self.card.model_copy(update={"format_version": version})
        out = io.BytesIO(self.network)
        out.seek(0, io.SEEK_END)
        with zipfile.ZipFile(out, "w") as archive:
            for name, data in {
                _CARD: card.model_dump_json(indent=2).encode(),
                _CONTENTS: json.dumps(contents).encode(),
                _KNOWN_CROP: self.known_crop.tobytes(),
                _NEIGHBOURS: self.neighbours.to_bytes(),
            }.items():
                # A bare ZipInfo has a fixed date, so equal models are equal files.
                archive.writestr(zipfile.ZipInfo(name), data)
        return out.getvalue()


def read_model(path: Path) -> ModelFile:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}. Check the model's path.") from error
    return parse_model(data, str(path))


def parse_model(data: bytes, name: str) -> ModelFile:
    """Check a model's size, checksums and card. `name` stands for it in messages."""
    if len(data) > MAX_BYTES:
        raise ModelError(f"{name}: larger than {MAX_BYTES >> 20} MiB. Use a model of Palpa's.")
    if data[4:8] != b"TFL3":
        raise ModelError(f"{name}: not a TFLite model. Use a file written by 'palpa export'.")
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise ModelError(
            f"{name}: has no Palpa card, so it is cut short or was made by another tool. "
            "Use a whole file written by 'palpa export'."
        )
    try:
        return _unpack(data, name)
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(
            f"{name}: its card is invalid ({'.'.join(map(str, first['loc']))}: {first['msg']}). "
            "Export the model again."
        ) from error
    except (
        zipfile.BadZipFile,
        EOFError,
        LookupError,
        OverflowError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{name}: is damaged ({error}). Copy or export it again.") from error


def _unpack(data: bytes, name: str) -> ModelFile:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # Stored members cannot unpack to more than the file's own size.
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("its archive is compressed")
        fields = json.loads(archive.read(_CARD))
        if fields["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{name}: has format version {fields['format_version']}, and this Palpa reads "
                f"up to {FORMAT_VERSION}. Upgrade Palpa."
            )
        card = Card.model_validate(fields)
        contents = json.loads(archive.read(_CONTENTS))
        network = data[: contents["network_bytes"]]
        if hashlib.sha256(network).hexdigest() != contents["network_sha256"]:
            raise ValueError("the network does not match its checksum")
        size = card.preprocessing.size
        known_crop = np.frombuffer(archive.read(_KNOWN_CROP), np.uint8).reshape(size, size, 3)
        neighbours = Neighbours.from_bytes(
            archive.read(_NEIGHBOURS), contents["features"], contents.get("usual_logits")
        )
    model = ModelFile(network, card, known_crop, neighbours)
    object.__setattr__(model, "_read_from", data)
    return model
