"""Worlds as environments for other libraries."""
