"""The loop, and everything that runs on its clock."""
