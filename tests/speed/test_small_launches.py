"""A model whose step is many small launches, in procedures of their own."""

MODEL = """
subroutine wrap(n, f)
  integer :: f(0:n + 1, 0:n + 1)
  f(0, :) = f(n, :) ! device
  call wrap_rows(n, f)
end subroutine
subroutine wrap_rows(n, f)
  integer :: f(0:n + 1, 0:n + 1)
  f(:, n + 1) = f(:, 1) ! device
end subroutine
subroutine mix(n, f, g, shift)
  integer :: f(0:n + 1, 0:n + 1), g(0:n + 1, 0:n + 1), shift
  g(1:n, 1:n) = mod(3 * f(0:n - 1, 1:n) + f(1:n, 2:) + shift, 1009) ! device
end subroutine
program main
  integer, allocatable :: u(:, :), v(:, :)
  n = 70
  u = reshape([(i, i = 1, (n + 2)**2)], [n + 2, n + 2])
  v = u
  do istep = 1, 150
    do k = 1, 4
      call wrap(n, u)
      call mix(n, u, v, k)
      call wrap(n, v)
      call mix(n, v, u, merge(istep, 0, mod(istep, 9) == k))
    end do
    if (mod(istep, 4) == 0) print *, sum(u)
    if (mod(istep, 25) == 0) print *, v(3, 4)
  end do
end program
"""


def test_recurring_launches_give_the_hosts_results(port):
    result = port(MODEL, env={"KERNELGEN_VERBOSE": "1"})
    for target, run in result.runs.items():
        assert ("queued as graphs" in run.stderr) == (target == "cuda")


def test_merged_launches_give_the_hosts_results(port):
    """Each fill reads corners that the one before it wrote, and `edge` reads both."""
    halos = """
subroutine wrap_both(n, f, g, edges)
  integer :: f(0:n + 1, 0:n + 1), g(0:n + 1, 0:n + 1), edges(0:n + 1, 0:n + 1)
  call wrap(n, f)
  call wrap(n, g)
  call edge(n, f, edges)
  call wrap(n, edges)
  call edge(n, edges, f)
end subroutine
subroutine edge(n, f, g)
  integer :: f(0:n + 1, 0:n + 1), g(0:n + 1, 0:n + 1)
  g(n, :) = mod(f(:, n + 1) + f(0, n + 1:0:-1), 911) ! device
end subroutine
"""
    model = MODEL.replace("call wrap(n, u)", "call wrap_both(n, u, v, w)")
    model = model.replace("v(:, :)", "v(:, :), w(:, :)").replace("v = u", "v = u; w = u")
    model = model.replace("n = 70", "n = 200").replace("merge(istep, 0, mod(istep, 9) == k)", "0")
    result = port(halos + model, env={"KERNELGEN_VERBOSE": "1", "KERNELGEN_TRIALS": "all"})
    for target, run in result.runs.items():
        assert ("merged a graph" in run.stderr) == (target == "cuda")
        assert "rejected" not in run.stderr
