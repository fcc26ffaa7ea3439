"""The gradient of each algorithm's loss by the outputs of its networks. Its `objective` module is the definition."""
