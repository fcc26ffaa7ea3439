"""What off-policy algorithms share: the replay, the timing of updates, and minibatches."""
