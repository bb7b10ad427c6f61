"""Fortran: text to statements to a tree; regions of the tree to IR; and the edited host source."""
