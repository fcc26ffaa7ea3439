"""The layers as torch modules, for training: actors, critics, distributions and the optimiser."""
