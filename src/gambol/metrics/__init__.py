"""Summaries of training, and where they are written."""
