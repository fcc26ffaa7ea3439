"""Policies and players: turning observations into actions."""
