"""Fitting a trained network to a game that has changed, so that it acts as before and can learn what is new."""
