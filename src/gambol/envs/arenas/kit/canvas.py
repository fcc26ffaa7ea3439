"""Pictures of simple solids in perspective, painted back to front. It needs no graphics driver."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from gambol.core.types import Array

Color: TypeAlias = tuple[int, int, int]
Point: TypeAlias = Sequence[float] | Array

SKY, FLOOR, STONE, WHITE, INK = (236, 241, 247), (205, 214, 226), (128, 140, 160), (252, 252, 252), (36, 44, 60)
BLUE, GREEN, RED, ORANGE, PURPLE = (54, 136, 240), (62, 190, 120), (236, 84, 84), (250, 168, 56), (152, 104, 226)

WIDTH, HEIGHT = 480, 320
_OVERSAMPLING = 2
_LIGHT = np.array([-0.35, 0.85, -0.4])
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_FACES = ((0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5))
_CIRCLE = np.array([(math.cos(t), 0, math.sin(t)) for t in np.linspace(0, math.tau, 28, endpoint=False)])


def mix(color: Color, other: Color, share: float) -> Color:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(color, other, strict=True))
    return red, green, blue


def turned(heading: float) -> Array:
    """The rotation whose columns are a body's right, up and forward."""
    sin, cos = math.sin(heading), math.cos(heading)
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


class Canvas:
    """A picture of simple solids in perspective, 480 by 320 pixels, for `Task.draw`. It needs no graphics driver.

    A point is (x, y, z), where y is up. Sizes are in the task's own units. Draw the `floor` first. Marks (`patch`,
    `line`, `ring` and `cross`) are painted in the order given. Solids (`box`, `ball`, `rod` and `agent`) are painted
    over them, from the furthest to the nearest.

    Args:
        eye: The point where the camera is.
        target: The point that it looks at, which is the middle of the picture.
        zoom: The focal length, in heights of the picture. More makes things larger.
    """

    def __init__(self, eye: Point, target: Point, zoom: float = 1.5) -> None:
        self._eye = np.array(eye, float)
        forward = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
        level = math.hypot(forward[0], forward[2])
        right = np.array([forward[2], 0, -forward[0]]) / level if level else np.array([1.0, 0, 0])
        self._axes = np.array([right, np.cross(forward, right), forward])
        self._focal = zoom * HEIGHT * _OVERSAMPLING
        self._image = Image.new("RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING), SKY)
        self._pen = ImageDraw.Draw(self._image, "RGBA")
        self._solids: list[tuple[int, float, Callable[[], None]]] = []
        self._ground: float | None = None

    def _project(self, points: Any) -> list[tuple[float, float]]:
        x, y, depth = ((np.asarray(points, float) - self._eye) @ self._axes.T).T
        scale = self._focal / np.maximum(depth, 0.1)
        columns = self._image.width / 2 + x * scale
        rows = self._image.height / 2 - y * scale
        return list(zip(columns.tolist(), rows.tolist(), strict=True))

    def _pixels(self, centre: Point, size: float) -> float:
        return size * self._focal / max(float((np.asarray(centre) - self._eye) @ self._axes[2]), 0.1)

    def _later(self, centre: Point, layer: int, paint: Callable[[], None]) -> None:
        self._solids.append((layer, -float(np.linalg.norm(np.subtract(centre, self._eye))), paint))

    def floor(self, room: Point, tile: float = 2.0, height: float = 0.0, centre: Point = (0, 0)) -> None:
        """Draw a chequered slab, on which later solids cast their shadows.

        Args:
            room: Half its sides, along x and z.
            tile: About how long the side of one square is.
            height: The y of its top.
            centre: The (x, z) of its middle.
        """
        self._ground = height
        self._paint_box(
            (centre[0], height - 0.3, centre[1]), np.array([2 * room[0], 0.6, 2 * room[1]]), np.eye(3), FLOOR
        )
        counts = [max(round(2 * half / tile), 1) for half in room]
        for i, j in product(*map(range, counts)):
            halves = np.divide(room, counts)
            tile_centre = np.subtract(centre, room) + halves * (2 * i + 1, 2 * j + 1)
            color = mix(FLOOR, WHITE, 0.3) if (i + j) % 2 else FLOOR
            self.patch(tile_centre, halves, color)

    def patch(self, centre: Point, halves: Point, color: Color) -> None:
        """Mark a rectangle on the floor.

        Args:
            centre: The (x, z) of its middle.
            halves: Half its sides, along x and z.
            color: (red, green, blue), each from 0 to 255.
        """
        corners = np.add(centre, np.multiply(halves, [(-1, -1), (1, -1), (1, 1), (-1, 1)]))
        self._pen.polygon(self._project(np.insert(corners, 1, self._ground or 0, axis=1)), color)

    def line(self, points: Any, color: Color, width: float = 0.08, opacity: float = 1.0) -> None:
        """Mark a line, which is painted under the solids.

        Args:
            points: [n, 3] the points that it joins.
            color: (red, green, blue), each from 0 to 255.
            width: Its thickness.
            opacity: From 0, which is invisible, to 1.
        """
        pixels = max(round(self._pixels(points[0], width)), 1)
        self._pen.line(self._project(points), (*color, round(255 * opacity)), pixels, "curve")

    def ring(self, centre: Point, radius: float, color: Color, width: float = 0.3) -> None:
        """Mark a level circle.

        Args:
            centre: The point at its middle.
            radius: Its radius.
            color: (red, green, blue), each from 0 to 255.
            width: The thickness of its line.
        """
        self.line(np.asarray(centre) + radius * np.vstack([_CIRCLE, _CIRCLE[:2]]), color, width)

    def cross(
        self, centre: Point, radius: float, color: Color, heading: float = math.pi / 4, width: float = 0.3
    ) -> None:
        """Mark a level cross.

        Args:
            centre: The point at its middle.
            radius: The length of each of its four arms.
            color: (red, green, blue), each from 0 to 255.
            heading: How far it is turned, in radians. 0 makes a plus, and the default an X.
            width: The thickness of its lines.
        """
        for arm in turned(heading).T[::2] * radius:
            self.line([centre - arm, centre + arm], color, width)

    def _shadow(self, outline: Array) -> None:
        if self._ground is not None:
            self._pen.polygon(self._project(outline * (1, 0, 1) + (0.1, self._ground, 0.05)), (*INK, 45))

    def box(self, centre: Point, size: Point, color: Color, rotation: Array | None = None, layer: int = 0) -> None:
        """Draw a solid box.

        Args:
            centre: The point at its middle.
            size: Its whole sides, along x, y and z.
            color: (red, green, blue), each from 0 to 255.
            rotation: A [3, 3] matrix whose columns are its own axes. None lines it up with the world's.
            layer: A solid in a higher layer is painted over those in lower ones, however far away it is.
        """
        rotation = np.eye(3) if rotation is None else rotation
        self._shadow((_CORNERS[[0, 1, 5, 4]] * np.add(size, 0.15)) @ rotation.T + centre)
        self._later(centre, layer, partial(self._paint_box, centre, np.asarray(size), rotation, color))

    def _paint_box(self, centre: Point, size: Array, rotation: Array, color: Color) -> None:
        corners = (_CORNERS * size) @ rotation.T + centre
        for index, face in enumerate(_FACES):
            normal = rotation[:, index // 2] * (1 if index % 2 else -1)
            if normal @ (self._eye - corners[face[0]]) > 0:
                darkness = 0.24 * (0.85 - min(normal @ _LIGHT, 0.85))
                self._pen.polygon(self._project(corners[list(face)]), mix(color, INK, darkness))

    def agent(self, centre: Point, heading: float, color: Color = BLUE, size: float = 1.0, layer: int = 0) -> None:
        """Draw a cube with eyes, which look the way that it faces.

        Args:
            centre: The point at its middle.
            heading: The way that it faces, in radians clockwise from +z.
            color: (red, green, blue), each from 0 to 255.
            size: The length of its side.
            layer: A solid in a higher layer is painted over those in lower ones, however far away it is.
        """
        rotation = turned(heading)

        def paint() -> None:
            self._paint_box(centre, np.full(3, size), rotation, color)
            for side in (-0.24, 0.24):
                for ahead, radius, shade in ((0.28, 0.2, WHITE), (0.37, 0.1, INK)):
                    self._dot(centre + rotation @ (side, 0.55, ahead) * size, radius * size, shade)

        self._shadow((_CORNERS[[0, 1, 5, 4]] * size * 1.15) @ rotation.T + centre)
        self._later(centre, layer, paint)

    def _dot(self, centre: Point, radius: float, color: tuple[int, ...], shift: float = 0.0) -> None:
        x, y = self._project([centre])[0]
        pixels = self._pixels(centre, radius)
        move = self._pixels(centre, shift)
        self._pen.ellipse((x - move - pixels, y - move - pixels, x - move + pixels, y - move + pixels), color)

    def ball(
        self, centre: Point, radius: float, color: Color, opacity: float = 1.0, layer: int = 0, *, shadow: bool = True
    ) -> None:
        """Draw a sphere.

        Args:
            centre: The point at its middle.
            radius: Its radius.
            color: (red, green, blue), each from 0 to 255.
            opacity: From 0 to 1. Below 1, it is a flat disc that shows what is behind it.
            layer: A solid in a higher layer is painted over those in lower ones, however far away it is.
            shadow: Whether it casts a shadow on the floor.
        """

        def paint() -> None:
            if opacity < 1:
                self._dot(centre, radius, (*color, round(255 * opacity)))
                return
            for share, shift, shade in (
                (1, 0, mix(color, INK, 0.2)),
                (0.86, 0.08, color),
                (0.24, 0.36, mix(color, WHITE, 0.6)),
            ):
                self._dot(centre, radius * share, shade, radius * shift)

        if shadow:
            self._shadow(centre + _CIRCLE * radius)
        self._later(centre, layer, paint)

    def rod(self, start: Point, end: Point, radius: float, color: Color, layer: int = 0) -> None:
        """Draw a cylinder with round ends, such as a limb.

        Args:
            start: The point at one end.
            end: The point at the other.
            radius: Half its thickness.
            color: (red, green, blue), each from 0 to 255.
            layer: A solid in a higher layer is painted over those in lower ones, however far away it is.
        """

        def paint() -> None:
            for share, shade in ((1, mix(color, INK, 0.25)), (0.72, color)):
                self.line([start, end], shade, 2 * radius * share)
                self._dot(start, radius * share, shade)
                self._dot(end, radius * share, shade)

        if self._ground is not None:
            self.line(np.array([start, end]) * (1, 0, 1) + np.array([0.1, self._ground, 0.05]), INK, 2 * radius, 0.18)
        self._later(np.add(start, end) / 2, layer, paint)

    def finish(self) -> Array:
        """Paint the solids, and give the picture. Gambol calls this on the canvas that `Task.draw` returns.

        Returns:
            [320, 480, 3] uint8, in RGB.
        """
        for _, _, paint in sorted(self._solids, key=lambda solid: solid[:2]):
            paint()
        return np.asarray(self._image.reduce(_OVERSAMPLING))
