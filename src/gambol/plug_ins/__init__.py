"""What lets a user's subclass resume exactly and fail clearly, with no code of its own for that."""
