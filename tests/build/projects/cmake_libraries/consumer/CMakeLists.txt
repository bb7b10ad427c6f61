cmake_minimum_required(VERSION 3.19)
project(Consumer LANGUAGES C Fortran)
find_package(Heat REQUIRED)

add_executable(without_runtime ../src/main.c)
target_link_libraries(without_runtime PRIVATE heat_static)

find_package(KernelGen REQUIRED)
add_executable(with_runtime ../src/main.c)
target_link_libraries(with_runtime PRIVATE heat_static KernelGen::runtime)
