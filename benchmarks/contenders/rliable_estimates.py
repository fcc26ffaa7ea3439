"""Prints rliable's IQM and probability of improvement, with their intervals, for two [runs, tasks] arrays on stdin."""

import json
import sys

import numpy as np
from rliable import library, metrics

one, other = map(np.array, json.load(sys.stdin))
np.random.seed(0)
estimates = []
for scores, measure in ((one, metrics.aggregate_iqm), ((one, other), metrics.probability_of_improvement)):
    values, intervals = library.get_interval_estimates({"": scores}, measure, reps=5000)
    estimates.append([float(values[""]), *intervals[""].ravel().tolist()])
print(json.dumps(estimates))
