"""Makes the example's OpenMP and OpenACC version, by editing copies of its sources."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.running import REPOSITORY, BenchmarkError

EXAMPLE_SOURCES = [
    REPOSITORY / "example_project" / f"{name}.f90"
    for name in (
        *("physics/mixing", "src/ranks_single", "src/grid", "src/state", "src/dynamics"),
        *("src/heat", "src/diagnostics", "src/output", "src/main"),
    )
]

Edit = tuple[str, str]  # text that occurs once in its file, and what takes its place

# No `async`: gfortran 12 allocates, fills and frees device memory for each launch's arguments,
# and in a queue that takes more copies and a callback to the host for each.
_ON_DEVICE = "!$acc parallel loop gang vector"
_HALO = f"{_ON_DEVICE} num_gangs(n / 32 + 1)"  # by default there would be thousands
_CELLS = "do j = 1, rows\n      do i = 1, n\n        "


def _before(anchor: str, *lines: str) -> Edit:
    return anchor, "\n".join([*lines, anchor])


def _parallel(clauses: str = "") -> str:
    return f"!$omp parallel do {clauses}\n{_ON_DEVICE} collapse(2) {clauses}"


# Threads first touch the rows that they will work on, and leave the halos to one of them.
_EDITS: dict[str, list[Edit]] = {
    "mixing.f90": [
        # The device has no arrays of variable size, and threads would get theirs from malloc.
        ("diagonal(size(temperature))", "diagonal(6)"),
        _before("integer :: layers", "!$acc routine seq"),
        _before("real(real64) :: factor", "!$acc routine seq"),
    ],
    "ranks_single.f90": [_before("do i = 0, n + 1", _HALO)],
    "grid.f90": [_before("do j = 1, rows", _HALO)],
    "state.f90": [
        ("u = 0\n    v = 0", "!$omp parallel do private(x, y)"),
        _before("h(i, j) = depth", "u(i, j) = 0", "v(i, j) = 0"),
        _before("call fill_halo(h)", "!$acc enter data copyin(h, u, v)"),
    ],
    "dynamics.f90": [
        (", source=0.0_dp", ""),
        ("source=flux_x", "mold=flux_x"),
        _before(
            "end subroutine initialise_dynamics",
            "!$acc enter data create(h_start, u_start, v_start)",
            "!$acc enter data create(flux_x, flux_y, bernoulli, vorticity)",
        ),
        # Under `kernels`, gfortran would give these array assignments to one thread.
        ("integer :: stage", "integer :: stage, i, j"),
        ("h_start(:, :) = h(1:n, 1:rows)", f"{_parallel()}\n{_CELLS}h_start(i, j) = h(i, j)"),
        ("u_start(:, :) = u(1:n, 1:rows)", "u_start(i, j) = u(i, j)"),
        ("v_start(:, :) = v(1:n, 1:rows)", "v_start(i, j) = v(i, j)\nend do\nend do"),
        _before(f"{_CELLS}flux_x(i, j) =", _parallel("private(kinetic, curl, corner_thickness)")),
        _before(f"{_CELLS}h(i, j) =", _parallel("private(turning)")),
    ],
    "heat.f90": [
        ("integer :: k", "integer :: j, k"),
        (
            "temperature(:, :, k) = 22 - 2 * k",
            "!$omp parallel do\ndo j = 1, rows\ntemperature(:, j, k) = 22 - 2 * k\nend do",
        ),
        _before("end subroutine initialise_heat", "!$acc enter data copyin(temperature)"),
        _before(f"{_CELLS}call mix_column", _parallel()),
    ],
    "diagnostics.f90": [_before(f"{_CELLS}fastest =", _parallel("reduction(max:fastest)"))],
    "main.f90": [_before("call print_summary", "!$acc update self(h, u, v, temperature)")],
}


def with_directives(folder: Path, sources: Sequence[Path] = EXAMPLE_SOURCES) -> list[Path]:
    """The edited copies, which go in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        text = source.read_text()
        for anchor, replacement in _EDITS.get(source.name, []):
            if (count := text.count(anchor)) != 1:
                raise BenchmarkError(
                    f"{source.name} has {anchor!r} {count} times, not once: "
                    "bring benchmarks/directives.py up to date"
                )
            text = text.replace(anchor, replacement)
        (folder / source.name).write_text(text)
    return [folder / source.name for source in sources]
