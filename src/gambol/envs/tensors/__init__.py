"""Batched simulators that take and return torch tensors, and reset themselves."""
