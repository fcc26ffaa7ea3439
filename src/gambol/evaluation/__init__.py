"""Playing without learning: scores, matches, recordings and video."""
