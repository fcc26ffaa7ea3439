"""RL Zoo hyperparameter files, translated into our settings."""
