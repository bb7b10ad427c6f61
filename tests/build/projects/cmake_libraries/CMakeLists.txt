cmake_minimum_required(VERSION 3.19)
project(Libraries LANGUAGES C Fortran)
find_package(KernelGen REQUIRED)

foreach(kind STATIC SHARED OBJECT)
  string(TOLOWER ${kind} name)
  add_library(heat_${name} ${kind} src/simulate.f90 src/heat.F90 src/total.f)
  set_target_properties(heat_${name} PROPERTIES Fortran_MODULE_DIRECTORY modules_${name})
  kernelgen_enable(heat_${name})

  add_executable(uses_${name} src/main.c)
  target_link_libraries(uses_${name} PRIVATE heat_${name})
endforeach()
add_executable(lists_objects src/main.f90 $<TARGET_OBJECTS:heat_object>)

install(TARGETS heat_static EXPORT Heat ARCHIVE DESTINATION lib)
install(EXPORT Heat FILE HeatConfig.cmake DESTINATION lib/cmake/Heat)
