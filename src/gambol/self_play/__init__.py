"""Self-play, as a world that wraps a world. Learners see only the learning team, so any algorithm will do."""
