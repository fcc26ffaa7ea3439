"""Taking over a Stable-Baselines3 model: it acts here as it did there, or is refused with the cause."""
