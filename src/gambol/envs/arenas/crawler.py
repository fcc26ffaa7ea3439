"""Crawler: walk a four-legged body to one target after another. MuJoCo does the physics."""

import math
from typing import Any

import numpy as np

from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import BLUE, GREEN, ORANGE, Canvas
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task

_LEGS = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
_SUBSTEPS = 4
_STANDING = 0.72  # The body's height at the start.
_REACHED = 1.2  # The distance at which a target is reached.
# Columns of MuJoCo's state, after its clock: the body's place and quaternion, the joints, and the rates of all three.
_PLACE = slice(1, 4)
_QUATERNION = slice(4, 8)
_JOINTS = slice(8, 20)
_VELOCITY = slice(20, 23)
_RATES = slice(23, 38)


def _model_text() -> str:
    """In MuJoCo's own axes, where z is up. Each leg has a hip that swings and lifts, and a knee."""
    legs = "".join(
        f"""<body pos="{0.2 * x} {0.2 * y} 0">
          <joint name="swing{leg}" axis="0 0 1"/><joint name="lift{leg}" axis="{y} {-x} 0"/>
          <geom type="capsule" fromto="0 0 0 {0.3 * x} {0.3 * y} 0" size="0.07"/>
          <body pos="{0.3 * x} {0.3 * y} 0"><joint name="knee{leg}" axis="{y} {-x} 0"/>
            <geom type="capsule" fromto="0 0 0 {0.12 * x} {0.12 * y} -0.65" size="0.06" contype="1"/>
          </body></body>"""
        for leg, (x, y) in enumerate(_LEGS)
    )
    motors = "".join(f'<position joint="{joint}{leg}"/>' for leg in range(4) for joint in ("swing", "lift", "knee"))
    return f"""<mujoco><option timestep="0.02" integrator="implicitfast" iterations="4" ls_iterations="8"/>
      <default><joint damping="2" armature="0.05"/><position kp="25" forcerange="-14 14"/>
        <geom density="25" contype="0" conaffinity="0"/></default>
      <worldbody><geom type="plane" size="0 0 1" conaffinity="1"/>
        <body pos="0 0 {_STANDING}"><freejoint/><geom size="0.3" contype="1"/>{legs}</body></worldbody>
      <actuator>{motors}</actuator></mujoco>"""


class Crawler(Task):
    """Each step pays for speed towards the target, up to `target_speed`. A target pays 1, and a fall -1."""

    behaviors = {"Crawler": BehaviorSpec((SensorSpec("VectorSensor_size37", (37,)),), ActionSpec.unit(12))}
    parameters = {"target_speed": Parameter(2.0, 0.1, 15), "target_distance": Parameter(6.0, 2, 50)}
    areas = 32
    limit = 300
    seconds = 0.08

    def __init__(self, areas: int) -> None:
        try:
            import mujoco
            import mujoco.rollout
        except ImportError as error:
            raise InputError(f"arena/Crawler needs MuJoCo ({error}). Install Gambol's mujoco extra.") from error
        self._mujoco: Any = mujoco
        self._model = mujoco.MjModel.from_xml_string(_model_text())
        self._scratch = mujoco.MjData(self._model)  # Every step starts it afresh, so it holds no state.
        self._state = np.zeros((areas, _RATES.stop))
        self._target = np.zeros((areas, 2))

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._state[areas] = 0
        self._state[areas, _PLACE.start : _JOINTS.stop] = self._model.qpos0
        self._state[areas, _JOINTS] = rng.uniform(-0.1, 0.1, (len(areas), 12))
        self._move_targets(areas, rng)

    def _move_targets(self, areas: Array, rng: np.random.Generator) -> None:
        away = bodies.facing(rng.uniform(0, math.tau, len(areas))) * self.values["target_distance"][areas, None]
        self._target[areas] = self._state[areas, 1:3] + away

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        before = bodies.length(self._target - self._state[:, 1:3])
        angles = (0.55 * actions.continuous.clip(-1, 1).astype(np.float64))[:, None].repeat(_SUBSTEPS, axis=1)
        self._state = self._mujoco.rollout.rollout(self._model, self._scratch, self._state, angles)[0][:, -1].copy()
        after = bodies.length(self._target - self._state[:, 1:3])
        pace = np.minimum((before - after) / self.seconds / self.values["target_speed"], 1)
        fallen = (self._state[:, 3] < 0.31) | (self._axes()[:, 2, 2] < 0.3)
        reached = after < _REACHED
        self._move_targets(reached.nonzero()[0], rng)
        return Outcome(0.1 * pace + reached - fallen, fallen)

    def _axes(self, areas: Areas = slice(None)) -> Array:
        """[A, 3, 3] the body's axes, one to a row."""
        quaternion = self._state[areas, _QUATERNION]
        w, axis = quaternion[:, None, :1], quaternion[:, None, 1:]
        turn = 2 * np.cross(axis, np.eye(3))
        axes: Array = np.eye(3) + w * turn + np.cross(axis, turn)
        return axes

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """In the body's frame: the way to the target, up, and its velocity. Then its height, joints and rates."""
        state = self._state[areas]
        axes = self._axes(areas)
        way = self._target[areas] - state[:, 1:3]
        way = np.einsum("aij,aj->ai", axes[:, :, :2], way / bodies.length(way)[:, None])
        velocity = np.einsum("aij,aj->ai", axes, state[:, _VELOCITY])
        parts = [way, axes[:, :, 2], velocity, state[:, 3], state[:, _JOINTS], state[:, _RATES] / 5]
        return (np.column_stack(parts).astype(np.float32),)

    def draw(self) -> Canvas:
        data = self._mujoco.MjData(self._model)
        data.qpos[:] = self._state[0, _PLACE.start : _JOINTS.stop]
        self._mujoco.mj_kinematics(self._model, data)
        centres = data.geom_xpos[:, [0, 2, 1]]
        lengthwise = data.geom_xmat[:, [2, 8, 5]]
        body = centres[1] * (1, 0, 1)
        canvas = Canvas(body + np.array([0, 5.5, -7]), body + np.array([0, 0.2, 0]), 1.7)
        canvas.floor((12, 8), centre=np.round(body[::2] / 4) * 4 + (0, 2.5))
        target = np.insert(self._target[0], 1, 0.4)
        canvas.line([body, target * (1, 0, 1)], GREEN, 0.04, 0.6)
        canvas.ball(target, 0.4, GREEN)
        canvas.ball(centres[1], 0.34, BLUE)
        limbs = zip(centres[2:], lengthwise[2:], self._model.geom_size[2:], strict=True)
        for centre, direction, (radius, half, _) in limbs:
            color = ORANGE if half > 0.28 else BLUE
            canvas.rod(centre - direction * half, centre + direction * half, 1.2 * radius, color)
        return canvas
