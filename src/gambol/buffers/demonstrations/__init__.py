"""Recorded episodes: holding them, reading and writing them, and making them."""
