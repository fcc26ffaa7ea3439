"""Films nine runs side by side, for the README: `python docs/make_gallery.py RUN...`."""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gambol.envs.arenas.kit.canvas import INK
from gambol.evaluation.setup import EvaluationSetup
from gambol.evaluation.video import write_film

SIZE, FRAMES, SECONDS = (288, 192), 70, 0.1


def clip(run: str) -> list[np.ndarray]:
    setup, frames = EvaluationSetup.of(run, "latest", None, [], 1, random=False), []
    with setup.opened(1) as (world, players):
        pictures = (
            image for image, seconds in frames(world, players, 1, None) for _ in range(round(seconds / SECONDS))
        )
        for picture in islice(pictures, FRAMES):
            tile = Image.fromarray(picture).resize(SIZE, Image.Resampling.BOX)
            ImageDraw.Draw(tile).text((8, 5), str(setup.config.env.id).removeprefix("arena/"), INK, font_size=13)
            frames.append(np.asarray(tile))
    return frames


if __name__ == "__main__":
    moments = zip(*map(clip, sys.argv[1:]), strict=True)
    sheets = (np.vstack([np.hstack(tiles[row : row + 3]) for row in range(0, len(tiles), 3)]) for tiles in moments)
    write_film(((sheet, SECONDS) for sheet in sheets), Path(__file__).with_name("gallery.gif"))
