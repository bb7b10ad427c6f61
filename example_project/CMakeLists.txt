cmake_minimum_required(VERSION 3.19)
project(ShallowWater LANGUAGES Fortran)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_executable(shallow_water
  src/diagnostics.f90
  src/dynamics.f90
  src/grid.f90
  src/main.f90
  src/output.f90
  src/state.f90)

option(WITH_KERNELGEN "Run the loops on a GPU" ON)
if(WITH_KERNELGEN)
  find_package(KernelGen REQUIRED)
  kernelgen_enable(shallow_water)
endif()
