"""Random Fortran routines, compared with gfortran. `test_random_programs.py` says how to run."""
