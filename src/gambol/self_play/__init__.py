"""Self-play: a layer between the world and any learner."""
