"""Not a learner: it chooses one, with its settings, before a run begins."""

from gambol.algorithms.auto.settings import AutoConfig
from gambol.config.algorithms import Algorithm

AUTO = Algorithm("Looks at the task, and chooses an algorithm and its settings. Start here.", AutoConfig, None)
