"""The algorithms, one to a folder, and the on-policy and off-policy drivers that they share.

In each folder, `__init__` holds the records that `config/algorithms.py` lists, `objective` the mathematics, `learner`
applies that to the networks, and `kernel_learner`, where there is one, makes the same updates without autograd.
"""
