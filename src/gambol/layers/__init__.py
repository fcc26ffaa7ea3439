"""Each layer, defined once against a small set of operations. Nothing here imports torch."""
