"""Facts about IR: effects, dependences, reductions and footprints."""
