"""GridWorld: reach the marker that the goal names, seeing only a picture from above."""

import math

import numpy as np

from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit.canvas import BLUE, GREEN, RED, STONE, Canvas, mix
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing

_MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])  # Stay, up, down, left, right, as (row, column).
_EMPTY, _PLUS, _CROSS, _AGENT, _OUTSIDE = range(5)


def _tiles(size: int) -> Array:
    """[kinds, 3, size, size] uint8."""
    row, column = np.abs(np.indices((size, size)) - (size - 1) / 2) / size
    inside = np.maximum(row, column) < 0.45
    shapes = [
        np.zeros_like(inside),
        inside & (np.minimum(row, column) < 0.15),
        inside & (np.abs(row - column) < 0.15),
        inside,
        np.ones_like(inside),
    ]
    colors = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0), (0, 0, 255), (90, 90, 90)], np.uint8)
    tiles: Array = colors[:, :, None, None] * np.array(shapes)[:, None]
    return tiles


class GridWorld(Task):
    """The right marker pays 1 and the wrong one -1, and either ends the episode. Moves off the grid are masked."""

    parameters = {"gridSize": Parameter(5, 3), "numPlusGoals": Parameter(1, 1, 3), "numExGoals": Parameter(1, 1, 3)}
    keys = {"up": (0, 1), "down": (0, 2), "left": (0, 3), "right": (0, 4)}
    limit = 50
    seconds = 0.25

    def __init__(self, areas: int, cells: int = 5, pixels: int = 20) -> None:
        """The camera covers `cells` a side, which is the most that `gridSize` can be."""
        if not (isinstance(cells, int) and isinstance(pixels, int) and cells >= 3 and cells <= pixels <= 512):
            raise InputError("arena/GridWorld: cells must be a whole number from 3, and pixels one from cells to 512.")
        sensors = (SensorSpec("CameraSensor", (3, pixels, pixels), "image"), SensorSpec("Goal", (2,), goal=True))
        self.behaviors = {"GridWorld": BehaviorSpec(sensors, ActionSpec.unit(0, (5,)))}
        self.parameters = {**self.parameters, "gridSize": Parameter(min(5, cells), 3, cells)}
        self._cells = cells
        self._pixels = pixels
        self._tiles = _tiles(pixels // cells)
        self._board = np.full((areas, cells + 2, cells + 2), _OUTSIDE, np.int8)  # With a border all round.
        self._place = np.ones((areas, 2), np.int64)
        self._wanted = np.zeros(areas, np.int64)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        size, pluses, crosses = (self.values[name][areas].round()[:, None, None] for name in self.parameters)
        inside = np.indices((self._cells, self._cells)).max(axis=0) < size
        # A random order of the cells, with those inside first. The agent takes the first, and the markers the next.
        keys = (rng.random(inside.shape) - inside).reshape(len(areas), -1)
        rank = keys.argsort().argsort().reshape(inside.shape)
        kinds = [~inside, rank == 0, rank <= pluses, rank <= pluses + crosses]
        self._board[areas, 1:-1, 1:-1] = np.select(kinds, [_OUTSIDE, _EMPTY, _PLUS, _CROSS], _EMPTY)
        self._place[areas] = np.argwhere(rank == 0)[:, 1:] + 1
        self._wanted[areas] = rng.integers(_PLUS, _CROSS + 1, len(areas))

    def _around(self, grid: Array) -> Array:
        """[A, moves] the entries of a grid where each move would lead."""
        places = self._place[:, None] + _MOVES
        entries: Array = grid[np.arange(len(grid))[:, None], places[..., 0], places[..., 1]]
        return entries

    def allowed(self) -> Array:
        mask: Array = self._around(self._board) != _OUTSIDE
        return mask

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        found = np.take_along_axis(self._around(self._board), actions.discrete, 1)[:, 0]
        self._place += _MOVES[actions.discrete[:, 0]] * (found != _OUTSIDE)[:, None]
        arrived = (found == _PLUS) | (found == _CROSS)
        right = found == self._wanted
        return Outcome(np.where(arrived, 2.0 * right - 1, -0.01), arrived, success=right)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        board = self._board[areas].copy()
        place = self._place[areas]
        board[np.arange(len(board)), place[:, 0], place[:, 1]] = _AGENT
        side = self._cells * self._tiles.shape[2]
        image = np.zeros((len(board), 3, self._pixels, self._pixels), np.uint8)
        image[:, :, :side, :side] = (
            self._tiles[board[:, 1:-1, 1:-1]].transpose(0, 3, 1, 4, 2, 5).reshape(-1, 3, side, side)
        )
        return image, np.eye(2, dtype=np.float32)[self._wanted[areas] - _PLUS]

    def expert(self) -> Actions:
        goal = self._board == self._wanted[:, None, None]
        steps = np.where(goal, 0, 999)
        for _ in range(3 * self._cells):
            neighbours = np.min([np.roll(steps, move, (1, 2)) for move in _MOVES[1:]], axis=0)
            steps = np.where(self._board == _EMPTY, np.minimum(steps, neighbours + 1), steps)
        return choosing(self._around(steps).argmin(axis=1))

    def draw(self) -> Canvas:
        half = self._cells / 2
        canvas = Canvas((0, 2.5 * half, -2.3 * half), (0, -0.12 * half, 0))
        canvas.floor((half, half), tile=1)

        def centre(row: int, column: int, height: float = 0.0) -> Array:
            return np.array([column - half - 0.5, height, half + 0.5 - row])

        for row, column in np.argwhere(self._board[0, 1:-1, 1:-1] != _EMPTY) + 1:
            kind = self._board[0, row, column]
            if kind == _OUTSIDE:
                canvas.patch(centre(row, column)[::2], (0.5, 0.5), STONE)
            elif kind == _PLUS:
                canvas.cross(centre(row, column), 0.4, GREEN, 0.0, 0.2)
            else:
                canvas.cross(centre(row, column), 0.4, RED, math.pi / 4, 0.2)
        # The agent has the colour of its goal.
        goal_color = GREEN if self._wanted[0] == _PLUS else RED
        color = mix(BLUE, goal_color, 0.85)
        canvas.agent(centre(self._place[0, 0], self._place[0, 1], 0.3), math.pi, color, 0.6)
        return canvas
