"""Bytes to and from Godot: the protocol of the Godot RL Agents plug-in, and that of our own add-on."""
