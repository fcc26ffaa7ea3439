"""Reward signals. A learner keeps one value head for each."""
