"""Godot: the editor, a project folder or an exported game."""
