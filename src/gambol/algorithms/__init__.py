"""Returns and losses as pure functions, and the learners that apply them."""
