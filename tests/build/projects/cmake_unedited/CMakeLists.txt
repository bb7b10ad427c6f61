cmake_minimum_required(VERSION 3.10)
project(Unedited LANGUAGES C Fortran)

add_subdirectory(lib)
add_executable(fortran_main src/main.f90)
target_link_libraries(fortran_main heat)
add_executable(c_main src/main.c)
set_target_properties(c_main PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(c_main heat)
