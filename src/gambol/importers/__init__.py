"""Weights from other runs and other trainers."""
