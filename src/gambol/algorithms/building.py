"""Putting together what a behaviour's settings describe: its learner, and any cloning or thread beside that."""

from gambol.algorithms.backend import choose_learner
from gambol.algorithms.bc.cloning import Cloner
from gambol.algorithms.driver import Driver
from gambol.algorithms.learner import Learner, LearnerSetup
from gambol.algorithms.off_policy.driver import OffPolicy
from gambol.algorithms.threaded import Background
from gambol.policy.demonstrations import demonstrations_for

_USUAL_CLONING_BATCH = 128


def build_learner(setup: LearnerSetup) -> tuple[Learner, str]:
    """With a line that says what makes its updates."""
    kind, backend = choose_learner(setup)
    return kind.create(setup), backend


def build_cloner(setup: LearnerSetup, learner: Learner) -> Cloner | None:
    config = setup.behavior.cloning
    if config is None:
        return None
    assert isinstance(learner, Driver), "the settings of any other refuse it"
    size = learner.settings.batch_size or _USUAL_CLONING_BATCH
    if config.samples_per_update is None and isinstance(learner, OffPolicy):  # It updates at every step.
        config = config.model_copy(update={"samples_per_update": config.batch_size or size})
    data = demonstrations_for(setup.policy, config.demo_path)
    return Cloner(setup.policy, config, data, learner.optimizer, learner.settings.learning_rate, size, setup.seed)


def build_background(setup: LearnerSetup, learner: Learner) -> Background | None:
    if not setup.behavior.threaded:
        return None
    assert isinstance(learner, Driver), "the settings of any other refuse it"
    return Background(learner, setup.policy, setup.behavior.policy_lag or learner.usual_lag)
