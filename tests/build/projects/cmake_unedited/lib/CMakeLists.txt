project(Heat LANGUAGES Fortran)
add_library(heat STATIC ../src/simulate.f90 ../src/heat.F90 ../src/total.f)
