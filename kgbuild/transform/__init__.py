"""Passes that turn a region of the program into a plan of kernels. `planner.py` lists them."""
