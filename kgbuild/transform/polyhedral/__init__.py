"""Has isl schedule a nest for which the other passes found no threads."""
