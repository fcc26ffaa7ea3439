import tracemalloc

import numpy as np
import pytest
from gymnasium import spaces

import gambol

from support.homemade import Plain

ROWS, SHAPE = 2048, (3, 90, 90)


class Camera(Plain):
    observation_space = spaces.Box(0, 255, SHAPE, np.uint8)

    def look(self):
        return np.full(SHAPE, self.time, np.uint8)


@pytest.mark.parametrize("encoder", ["simple", "flatten"])
def test_ppo_never_copies_its_whole_buffer_of_images(encoder):
    """NumPy's allocations are counted, with the spare rows that take no real memory until they are used."""
    settings = {
        "learner.buffer_size": ROWS,
        "learner.epochs": 1,
        "network.hidden": [8],
        "network.image_encoder": encoder,
    }
    # What is imported and compiled for the first run is no copy of the buffer.
    gambol.train(env=lambda: Camera(200), steps=65, settings=settings | {"learner.buffer_size": 64}, run_id="first")
    tracemalloc.start()
    try:
        gambol.train(env=lambda: Camera(200), num_envs=16, steps=2 * ROWS - 32, settings=settings)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2.9 * ROWS * np.prod(SHAPE)  # A copy would take it past 3.
