"""Fortran's I/O, and that of real libraries, on resident arrays."""

from pathlib import Path

import pytest

from support.commands import REPOSITORY, run
from support.porting import Port

MIB = 1 << 20

# `a` is written out from the device, and `b` is read into while the device has the newer copy.
ROUND_TRIP = """\
program round_trip
  {use}
  implicit none
  integer, parameter :: n = {n}
  integer, allocatable :: a(:), b(:)
  integer(8) :: total
  integer :: i, file, id, dimension
  {declarations}
  allocate (a(n), b(n))
  do i = 1, n ! device
    a(i) = mod(i, 777)
    b(i) = -1
  end do
  {transfer}
  total = 0
  do i = 1, n ! device
    total = total + b(i) * mod(i, 5)
  end do
  print *, total, b(1), b(n / 2), b(n)
end program
"""


def round_trip(transfer: str, use: str = "", declarations: str = "", n: int = 300_000) -> str:
    return ROUND_TRIP.format(transfer=transfer, use=use, declarations=declarations, n=n)


def flags_from(*command: str) -> list[str]:
    words = run(command, REPOSITORY).stdout.split()
    flags = [word for word in words if word.startswith(("-I", "-L", "-l"))]
    return [*flags, *(f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L"))]


@pytest.mark.parametrize(
    ("opening", "control"),
    [
        ("form='formatted'", ", '(10i5)'"),
        ("form='unformatted'", ""),
        ("form='unformatted', convert='swap'", ""),
        ("access='stream'", ", pos=1"),
        ("access='direct', recl=4 * n", ", rec=1"),
        ("form='unformatted', asynchronous='yes'", ", asynchronous='yes'"),
    ],
    ids=["formatted", "unformatted", "byte-swapped", "stream", "direct", "asynchronous"],
)
def test_fortran_io(port: Port, opening: str, control: str) -> None:
    transfer = f"""open (newunit=file, status='scratch', {opening})
  write (file{control}) a
  {"" if "direct" in opening else "rewind (file)"}
  read (file{control}) b(1001:n - 1000)
  close (file)"""
    result = port(round_trip(transfer), flags=["-pthread"])
    for profile in result.profiles.values():
        assert profile["transfers"]["host_faults"] < 100


@pytest.mark.extra_packages
def test_netcdf(port: Port) -> None:
    transfer = """do i = 1, 2
    if (nf90_create('a.nc', merge(nf90_clobber, nf90_netcdf4, i == 1), file) /= 0) error stop 1
    if (nf90_def_dim(file, 'x', n, dimension) /= 0) error stop 2
    if (nf90_def_var(file, 'a', nf90_int, dimension, id) /= 0) error stop 3
    if (nf90_enddef(file) /= 0) error stop 4
    if (nf90_put_var(file, id, a) /= 0) error stop 5
    if (nf90_sync(file) /= 0) error stop 6
    if (nf90_get_var(file, id, b) /= 0) error stop 7
    if (nf90_close(file) /= 0) error stop 8
    b = b + 1 ! device
    a = b + i ! device
  end do"""
    port(round_trip(transfer, "use netcdf"), flags=flags_from("nf-config", "--fflags", "--flibs"))


@pytest.mark.extra_packages
def test_hdf5(port: Port) -> None:
    declarations = "integer(hid_t) :: handle, space, set\n  integer(hsize_t) :: extent(1) = n"
    transfer = """call h5open_f(id)
  call h5fcreate_f('a.h5', h5f_acc_trunc_f, handle, id)
  call h5screate_simple_f(1, extent, space, id)
  call h5dcreate_f(handle, 'a', h5t_native_integer, space, set, id)
  call h5dwrite_f(set, h5t_native_integer, a, extent, id)
  if (id /= 0) error stop 1
  call h5dread_f(set, h5t_native_integer, b, extent, id)
  if (id /= 0) error stop 2
  call h5close_f(id)"""
    flags = flags_from("h5fc", "-shlib", "-show", "main.f90")
    port(round_trip(transfer, "use hdf5", declarations), flags=flags)


def test_writing_one_plane_moves_about_one_plane(port: Port) -> None:
    source = """\
program planes
  implicit none
  real, allocatable :: a(:, :, :)
  integer :: file
  allocate (a(512, 512, 16))
  a = 2 ! device
  open (newunit=file, status='scratch', form='unformatted')
  write (file) a(:, :, 5)
  print *, ftell(file)
end program
"""
    for profile in port(source).profiles.values():
        assert MIB <= profile["transfers"]["to_host_bytes"] < 1.6 * MIB


@pytest.mark.extra_packages
def test_blas_and_fftw_with_threads_of_their_own(port: Port) -> None:
    source = """\
program libraries
  implicit none
  integer, parameter :: n = 384, halfcomplex = 0, estimate = 64
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  integer(8) :: plan
  integer :: i, j, step, status
  allocate (a(n, n), b(n, n), c(n, n))
  call dfftw_init_threads(status)
  call dfftw_plan_with_nthreads(2)
  call dfftw_plan_r2r_1d(plan, n * n, c, a, halfcomplex, estimate)
  do step = 1, 3
    do j = 1, n ! device
      do i = 1, n
        a(i, j) = mod(i + j * step, 7)
        b(i, j) = mod(i * j, 5)
        c(i, j) = step
      end do
    end do
    call dgemm('n', 't', n, n, n, 1d0, a, n, b, n, 1d0, c, n)
    c = c + b ! device
    call dfftw_execute_r2r(plan, c, a)
    b = a + c ! device
    print *, b(1, 1), b(n, n / 2), b(n, n)
  end do
end program
"""
    folder = Path(run(["nf-config", "--prefix"], REPOSITORY).stdout.strip()) / "lib"
    flags = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lopenblas", "-lfftw3_threads", "-lfftw3"]
    port(source, flags=flags, env={"OPENBLAS_NUM_THREADS": "2"}, rtol=1e-12)
