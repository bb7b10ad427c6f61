# project('a comment (that is never closed'
project('heat (a test)', 'c', 'fortran',
  version: '1.0', # )
) # the end

heat = static_library('heat', 'src/simulate.f90', 'src/heat.F90', 'src/total.f')
executable('fortran_main', 'src/main.f90', link_with: heat)
executable('c_main', 'src/main.c', link_with: heat, link_language: 'c', link_args: '-lgfortran')
