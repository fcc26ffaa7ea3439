"""A policy as one GDScript file."""
