"""Adam, AdamW and RMSprop on flat vectors, and moving a target network."""

import math
from typing import NamedTuple

import numpy as np

from gambol.config.learners import OptimizerConfig
from gambol.core.types import Array
from gambol.kernels.arguments import Variable
from gambol.kernels.compiling import kernel
from gambol.kernels.maths import HALF, ONE, ZERO, dot
from gambol.kernels.program import Program
from gambol.kernels.scratch import CACHE_LINE

_TINY = np.float32(1e-30)  # A dead unit's moments would decay into subnormal numbers, which are slow to work with.
_FLOOR = np.float32(1e-28)
_SHORTEST = np.float32(1e-12)  # As in torch's `normalize`.
_COST = 32  # Of one weight, in multiplications.
_CLIP, _RATE, _ROOT, _LEARNING_RATE = range(4)  # Places in a step's `plan`.


class OptimizerArrays(NamedTuple):
    """Views of an optimiser's memory: four vectors of one length, and the [1] count of its steps."""

    weights: Array
    gradient: Array
    mean: Array
    square: Array
    steps: Array


@kernel
def _measure_gradient(gradient: Array, longest: float, checked: bool, plan: Array) -> bool:
    """The factor that clips it. True refuses a gradient that is not finite."""
    length = math.sqrt(dot(gradient, gradient, len(gradient)))
    plan[_CLIP] = 1.0 if length <= longest else longest / length
    return bool(checked) and not math.isfinite(length)


@kernel
def _plan_step(steps: Array, learning_rate: float, first: float, second: float, corrected: bool, plan: Array) -> None:
    """Adam's two bias corrections are folded into the rate and the epsilon."""
    steps[0] += 1
    root = math.sqrt(1 - second ** float(steps[0])) if corrected else 1.0
    plan[_RATE] = learning_rate * root / (1 - first ** float(steps[0])) if corrected else learning_rate
    plan[_ROOT] = root
    plan[_LEARNING_RATE] = learning_rate


@kernel
def _move(
    weights: Array,
    gradient: Array,
    mean: Array,
    square: Array,
    plan: Array,
    mean_share: np.float32,
    square_share: np.float32,
    epsilon: np.float32,
    penalty: np.float32,
    decay: np.float32,
) -> None:
    """`penalty` is weight decay through the gradient, and `decay` apart from it. RMSprop has no `mean_share`."""
    clip, rate, kept = plan[_CLIP], plan[_RATE], ONE - decay * plan[_LEARNING_RATE]
    epsilon *= plan[_ROOT]
    for i in range(len(weights)):
        slope = gradient[i] * clip + penalty * weights[i]
        average = mean[i] + mean_share * (slope - mean[i])
        average = mean[i] = ZERO if abs(average) < _TINY else average
        square[i] += square_share * (slope * slope + _FLOOR - square[i])
        direction = average if mean_share else slope
        weights[i] = weights[i] * kept - rate * direction / (np.sqrt(square[i]) + epsilon)


def step(
    program: Program,
    arrays: OptimizerArrays,
    config: OptimizerConfig,
    learning_rate: Variable,
    max_gradient_norm: float | None = None,
    *,
    checked: bool = False,
) -> None:
    """Apply the gradient. If `checked`, one that is not finite stops the program instead."""
    (first, second), adam = config.betas, config.name != "rmsprop"
    penalty, decay = (0.0, config.decay) if config.name == "adamw" else (config.decay, 0.0)
    constants = [np.float32(each) for each in ((1 - first) * adam, 1 - second, config.epsilon, penalty, decay)]
    plan = np.ones(4, np.float32)
    if checked or max_gradient_norm is not None:
        program.call(_measure_gradient, arrays.gradient, float(max_gradient_norm or math.inf), checked, plan)
    program.call(_plan_step, arrays.steps, learning_rate, float(first), float(second), adam, plan)
    count = len(arrays.weights)
    for part in program.parts(count, _COST * count, CACHE_LINE):
        program.call(_move, *(vector[part] for vector in arrays[:4]), plan, *constants)


@kernel
def to_unit_rows(weight: Array) -> None:
    for row in weight:
        factor = ONE / max(np.sqrt(dot(row, row, len(row))), _SHORTEST)
        for i in range(len(row)):
            row[i] *= factor


@kernel
def _lerp(own: Array, theirs: Array, share: np.float32) -> None:
    """From the nearer end, so that a share of 1 copies exactly."""
    if share < HALF:
        for i in range(len(own)):
            own[i] += share * (theirs[i] - own[i])
    else:
        for i in range(len(own)):
            own[i] = theirs[i] - (ONE - share) * (theirs[i] - own[i])


def follow(program: Program, own: Array, theirs: Array, share: float) -> None:
    """Move a vector this share of the way to another."""
    for part in program.parts(len(own), _COST // 2 * len(own), CACHE_LINE):
        program.call(_lerp, own[part], theirs[part], np.float32(share))
