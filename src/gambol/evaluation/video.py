"""Showing play, as a video file or in a window."""

import contextlib
import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gambol.core.errors import InputError
from gambol.core.imports import import_extra
from gambol.core.seeds import derive_seed
from gambol.core.types import Array
from gambol.core.world import Pictured, World
from gambol.evaluation.play import play
from gambol.evaluation.window import Window
from gambol.policy.players import Player
from gambol.storage.files import write_for_user

LONGEST_FILM = 300  # Seconds.
_FASTEST = 0.04  # Seconds for a frame. Viewers slow down a GIF that asks for much less.

Frames = Iterable[tuple[Array, float]]


def _ffmpeg() -> Any:
    return import_extra("imageio_ffmpeg", "video", "Writing .mp4")


def check_film(path: Path, seconds: int) -> None:
    """Check the file type and length before any playing is done."""
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise InputError(f"--video {path}: name a .gif or an .mp4 file.")
    if seconds > LONGEST_FILM:
        raise InputError(f"A film can last up to {LONGEST_FILM} seconds. Lower --seconds.")
    if path.suffix.lower() == ".mp4":
        _ffmpeg()


def frames(world: World, players: Mapping[str, Player], seed: int, seconds: float | None, repeat: int = 1) -> Frames:
    """Pictures of episode after episode, each with how long to show it. `repeat` is the world's action repeat."""
    if not isinstance(world, Pictured):
        raise InputError("This environment has no picture to show. To watch a Unity scene, use `train --inference`.")
    ticks = play(world, players, derive_seed(seed, "evaluation"))
    next(ticks)
    elapsed = 0.0
    while seconds is None or elapsed < seconds - 1e-9:
        image, step = world.picture()
        ticks_in_frame = max(round(_FASTEST / (step * repeat) + 0.49), 1)
        duration = ticks_in_frame * step * repeat
        elapsed += duration
        yield image, duration
        for _ in range(ticks_in_frame):
            next(ticks)


def write_film(frames: Frames, path: Path) -> None:
    data = as_gif(list(frames)) if path.suffix.lower() == ".gif" else _mp4(iter(frames))
    write_for_user(path, data)


def as_gif(frames: list[tuple[Array, float]]) -> bytes:
    # One palette for all frames, so that what stands still neither flickers nor is stored again.
    samples = np.concatenate([image for image, _ in frames[:: max(len(frames) // 12, 1)]])
    palette = Image.fromarray(samples).quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (Image.fromarray(image).quantize(palette=palette, dither=Image.Dither.NONE) for image, _ in frames)
    file = io.BytesIO()
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=[round(1000 * each) for _, each in frames], loop=0
    )
    return file.getvalue()


def _mp4(frames: Iterator[tuple[Array, float]]) -> bytes:
    first, seconds = next(frames)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "film.mp4")
        encoder = _ffmpeg().write_frames(str(file), first.shape[1::-1], fps=1 / seconds, macro_block_size=2)
        with contextlib.closing(encoder):
            encoder.send(None)
            for image in chain([first], (image for image, _ in frames)):
                encoder.send(np.ascontiguousarray(image))
        return file.read_bytes()


def watch(frames: Frames, title: str) -> None:
    """In real time, until the window is closed or Escape is pressed."""
    with contextlib.closing(Window(title)) as window:
        for image, seconds in frames:
            if window.show(image, seconds) is None:
                return
