"""PNG observations: one or more RGB files back to back, three channels each."""

import io
import math
import struct
from collections.abc import Sequence

import numpy as np
from PIL import Image, PngImagePlugin

from gambol.core.types import Array
from gambol.protocols.unity.messages import Malformed

_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def png_size(data: bytes) -> tuple[int, int]:
    """The (height, width) that a file declares."""
    if len(data) < 24 or not data.startswith(_SIGNATURE) or data[12:16] != b"IHDR":
        raise Malformed("it is marked as compressed, but is not a PNG")
    width, height = struct.unpack_from(">II", data, 16)
    return height, width


def split_pngs(data: bytes, most: int) -> list[bytes]:
    """Walks the chunks, since the signature's bytes can also occur inside pixel data."""
    files = []
    start = 0
    position = len(_SIGNATURE)
    while start < len(data):
        if position + 12 > len(data):
            raise Malformed("its PNG is cut short")
        length, kind = struct.unpack_from(">I4s", data, position)
        position += 12 + length
        if kind == b"IEND":
            files.append(data[start:position])
            start = position
            position += len(_SIGNATURE)
        if len(files) > most:
            raise Malformed(f"it holds more than the {most} PNG file(s) that its channels need")
    return files


def _read(file: bytes, size: tuple[int, ...]) -> Array:
    """[3, H, W]. The size is checked first, so a small file cannot claim a huge picture."""
    if png_size(file) != size:
        raise Malformed(f"its PNG is {png_size(file)} in height and width, but its shape says {size}")
    try:
        image: Image.Image = PngImagePlugin.PngImageFile(io.BytesIO(file))
        if image.size != size[::-1]:
            raise ValueError("it has two headers that disagree")
        if image.mode != "RGB":
            image = image.convert("RGB")
        return np.asarray(image).transpose(2, 0, 1)
    except Exception as error:  # Pillow raises many kinds for a damaged file.
        raise Malformed(f"its PNG is broken ({error})") from None


def decode_png(data: bytes, shape: tuple[int, ...], mapping: Sequence[int]) -> Array:
    """A uint8 image of `shape` [C, H, W].

    Args:
        mapping: the output channel of each decoded channel, or -1 to drop it. Channels that share one are
            averaged. Without a mapping, one channel means grey, and otherwise the first C are kept.
    """
    channels = shape[0]
    if not mapping and channels == 1:
        mapping = [0, 0, 0]
    elif not mapping:
        unused = -channels % 3
        mapping = list(range(channels)) + [-1] * unused
    if len(mapping) % 3 or len(mapping) > 3 * channels or set(mapping) - {-1} != set(range(channels)):
        raise Malformed(f"its channel mapping {list(mapping[:24])} does not give {channels} channel(s)")
    files = split_pngs(data, len(mapping) // 3)
    if not files:
        raise Malformed("it is marked as compressed, but holds no PNG")
    # Before package 4.1, frames of a stack that have not been seen yet take one blank file, however many
    # they should. They come first and are black, so padding in front puts the real ones in place.
    padding = np.zeros((len(mapping) - 3 * len(files), *shape[1:]), np.uint8)
    decoded = np.concatenate([padding, *(_read(file, shape[1:]) for file in files)])
    targets = np.array(mapping)
    if np.count_nonzero(targets >= 0) == channels:
        picked: Array = decoded[np.argsort(targets, kind="stable")[-channels:]]
        return picked
    return np.stack([decoded[targets == channel].mean(axis=0).round() for channel in range(channels)]).astype(np.uint8)


def encode_png(image: Array) -> bytes:
    """[channels, height, width] uint8 as a player sends it: PNG files of three channels each, end to end."""
    channels, height, width = image.shape
    if channels == 1:  # Grey is sent as three equal channels.
        image = image.repeat(3, axis=0)
    planes = np.zeros((3 * math.ceil(channels / 3), height, width), np.uint8)
    planes[: len(image)] = image
    files = io.BytesIO()
    for rgb in planes.reshape(-1, 3, height, width):
        Image.fromarray(rgb.transpose(1, 2, 0)).save(files, "PNG", compress_level=1)
    return files.getvalue()
