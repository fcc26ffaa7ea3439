"""What on-policy algorithms share: the rollout, advantages and minibatches."""
