"""What happens beside the tick. Each hook keeps its own state."""
