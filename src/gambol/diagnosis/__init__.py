"""Finding out why training goes wrong."""
