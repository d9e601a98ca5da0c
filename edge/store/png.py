"""Fast lossless PNG. Encoding is most of the time between a frame and its result.

Image libraries spend their time searching for repeats, which a noisy frame does not have. ISA-L
with its smallest window skips that search, and gives files of the same size as theirs in a third of
the time. It has no wheel for 32-bit Pi OS, where OpenCV does the work.
"""

import struct
import zlib

import numpy as np

from edge.images import Frame, encode_image

try:
    from isal import isal_zlib
except ImportError:
    isal_zlib = None  # type: ignore[assignment]

_FILTER_UP = 2
_RGB = 2


def encode_png(frame: Frame) -> bytes:
    if isal_zlib is None:
        return encode_image(frame)
    height, width, _ = frame.shape
    rows = frame.reshape(height, -1)
    filtered = np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0] = _FILTER_UP
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    parts = [b"\x89PNG\r\n\x1a\n"]
    for kind, data in (
        (b"IHDR", struct.pack(">IIBBBBB", width, height, 8, _RGB, 0, 0, 0)),
        (b"IDAT", isal_zlib.compress(filtered.data, level=1, wbits=9)),
        (b"IEND", b""),
    ):
        checksum = isal_zlib.crc32(data, zlib.crc32(kind))
        parts += [len(data).to_bytes(4), kind, data, checksum.to_bytes(4)]
    return b"".join(parts)
