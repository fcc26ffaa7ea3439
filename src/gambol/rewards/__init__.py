"""Reward signals, each with a discount and a value head of its own. `config/rewards.py` lists them."""
