"""Simulators of every kind, adapted to Steps. Imports no torch."""
