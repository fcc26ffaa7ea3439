"""Bytes to and from game engines."""
