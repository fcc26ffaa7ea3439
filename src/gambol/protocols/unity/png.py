"""PNG observations: one or more RGB files back to back, three channels each."""

import io
import math
import struct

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


class ChannelMapping:
    """How the channels of an observation's files make those of its image.

    Args:
        targets: the output channel of each decoded channel, or -1 to drop it. Channels that share one are
            averaged. Without any, one channel means grey, and otherwise the first `channels` are kept.
    """

    def __init__(self, targets: list[int], channels: int) -> None:
        self.declared = targets
        if not targets and channels == 1:
            targets = [0, 0, 0]
        elif not targets:
            unused = -channels % 3
            targets = list(range(channels)) + [-1] * unused
        if len(targets) % 3 or len(targets) > 3 * channels or set(targets) - {-1} != set(range(channels)):
            raise Malformed(f"its channel mapping {targets[:24]} does not give {channels} channel(s)")
        self.files = len(targets) // 3
        self._is_rgb = targets == [0, 1, 2]
        self._targets = np.array(targets)
        self._averages = np.count_nonzero(self._targets >= 0) > channels
        self._sources = np.argsort(self._targets, kind="stable")[-channels:]

    def apply(self, pictures: list[Array], image: Array) -> None:
        """Fill a [C, H, W] image from each file's [3, H, W] picture."""
        if self._is_rgb:
            image[:] = pictures[0]
            return
        # Before package 4.1, frames of a stack that have not been seen yet take one blank file, however many
        # they should. They come first and are black, so padding in front puts the real ones in place.
        decoded = np.zeros((self.files, 3, *image.shape[1:]), np.uint8)
        for place, picture in enumerate(pictures, self.files - len(pictures)):
            decoded[place] = picture
        decoded = decoded.reshape(-1, *image.shape[1:])
        if not self._averages:
            image[:] = decoded[self._sources]
            return
        for channel in range(len(image)):
            image[channel] = decoded[self._targets == channel].mean(axis=0).round()


def decode_png(data: bytes, mapping: ChannelMapping, image: Array) -> None:
    """Fill a uint8 image [C, H, W]."""
    files = split_pngs(data, mapping.files)
    if not files:
        raise Malformed("it is marked as compressed, but holds no PNG")
    mapping.apply([_read(file, image.shape[1:]) for file in files], image)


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
