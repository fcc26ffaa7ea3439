"""RL Zoo hyperparameter files and Stable-Baselines3 archives, translated into our settings."""
