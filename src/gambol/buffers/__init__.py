"""From Steps to episodes and transitions."""
