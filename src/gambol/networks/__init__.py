"""The policy and its parts."""
