"""Maths functions in the IR, for results that the libraries of the targets would not share."""
