"""How a Gymnasium or PettingZoo environment is to be read and seeded."""

from collections.abc import Sequence
from typing import NamedTuple

from gambol.core.sensors import Interpretation
from gambol.core.steps import SUCCESS


class GymSettings(NamedTuple):
    """The settings for running an environment. `EnvMaker` holds those for making it.

    Attributes:
        seed: for the global generators while each copy is made.
        seed_every_episode: give `reset` a seed each time, and not only the first.
        shared_seeds: copies in groups of this many get the same seeds.
        info_keys: the `info` entries that the user asked for.
        hindsight: `compute_reward` will be asked about past steps, so what it reads of `info` must be kept.
        is_unnormalized: it is to train a policy that does not normalise its observations.
    """

    interpretation: Interpretation = Interpretation()
    seed: int = 0
    seed_every_episode: bool = False
    shared_seeds: int = 1
    info_keys: Sequence[str] = ()
    hindsight: bool = False
    is_unnormalized: bool = False

    @property
    def keys(self) -> list[str]:
        """The `info` entries that become extras."""
        return list(dict.fromkeys([SUCCESS, *self.info_keys]))
