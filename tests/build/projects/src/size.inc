  integer, parameter :: n = 4000
