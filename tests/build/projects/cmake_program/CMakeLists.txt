cmake_minimum_required(VERSION 3.12)
project(Program LANGUAGES Fortran)

add_executable(model src/main.f90 src/simulate.f90 src/heat.F90 src/total.f)
target_link_libraries(model m) # the signature without keywords must stay usable

find_package(KernelGen 0.1 REQUIRED)
kernelgen_enable(model ${ARGUMENTS})
