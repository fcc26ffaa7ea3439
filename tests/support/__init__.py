"""Environments and helpers that the tests share. Workers import it too, so it loads no torch."""
