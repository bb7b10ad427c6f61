"""The example project, and the commands that measure it."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.commands import REPOSITORY, run
from support.devices import device_targets
from support.placement import sites_run_on
from support.porting import run_on

EXAMPLE = REPOSITORY / "example_project"


def benchmark(tmp_path: Path, *names: str) -> dict[str, dict[str, float]]:
    results = tmp_path / "results.json"
    options = ["--small", "--target", device_targets()[-1], "--json", results]
    run([sys.executable, "-m", "benchmarks", *names, *options], REPOSITORY)
    figures: dict[str, dict[str, float]] = json.loads(results.read_text())
    return figures


def test_the_demo_builds_with_cmake_and_agrees_on_a_device(tmp_path: Path) -> None:
    command = [sys.executable, "-m", "benchmarks.demo", "--cells=64", "--steps=20"]
    output = run([*command, "--build", tmp_path], REPOSITORY).stdout
    assert any(f"target:    {target}" in output for target in ("cpu", *device_targets()))
    assert "the fields match" in output
    pictures = [(tmp_path / build / "surface.ppm").read_bytes() for build in ("plain", "ported")]
    assert pictures[0].startswith(b"P6 64 64 255\n")
    assert pictures[0] == pictures[1]


def test_meson_ports_the_whole_step_and_it_copies_only_scalars(tmp_path: Path) -> None:
    run(["meson", "setup", tmp_path, EXAMPLE, "-Dkernelgen=true"], tmp_path)
    run(["ninja"], tmp_path)
    program = tmp_path / "shallow_water"
    for target in device_targets():
        result, profile = run_on(target, program, ["96", "3", "-"])
        on_host, _ = run_on("host", program, ["96", "3", "-"])
        assert result.stdout.splitlines()[-1] == on_host.stdout.splitlines()[-1]  # the temperature
        assert ("heat.f90", 27) in sites_run_on(profile, target)
        ported = {name for name, _ in sites_run_on(profile, target)}
        assert {"grid.f90", "dynamics.f90", "diagnostics.f90", "heat.f90"} <= ported

        commands = ["--plain", f"KERNELGEN_TARGET=host {program} 96 {{steps}} -", "--ported"]
        commands.append(f"KERNELGEN_TARGET={target} {program} 96 {{steps}} -")
        options = ["--steps", "3", "13", "--json", tmp_path / "step.json"]
        compare = [sys.executable, "-m", "benchmarks.compare", *commands, *options]
        run(compare, REPOSITORY, {"KERNELGEN_POLICY": "always"})
        step = json.loads((tmp_path / "step.json").read_text())["program"]
        assert step["target"] == target
        assert step["to_device_bytes_per_step"] + step["to_host_bytes_per_step"] <= 64


def test_the_example_holds_what_init_meson_adds_today() -> None:
    lines = (REPOSITORY / "meson" / "kernelgen.build").read_text()
    assert lines in (EXAMPLE / "meson.build").read_text()


def test_the_loop_benchmarks_check_their_results(tmp_path: Path) -> None:
    if device_targets()[-1] == "cuda" and not shutil.which("nvcc"):
        pytest.skip("the CUDA references need nvcc")
    figures = benchmark(tmp_path, "stencil", "sincos")
    assert figures["stencil"]["difference"] <= 1e-12
    assert figures["sincos"]["difference"] <= 1e-6


def test_the_kernel_benchmarks_check_their_results_and_draw_a_chart(tmp_path: Path) -> None:
    chart = tmp_path / "kernels.svg"
    names = ("kernels", "product", "launch", "example", "small_example")
    figures = benchmark(tmp_path, *names, f"--chart={chart}")
    assert sum(name.endswith("_over_limit") for name in figures["kernels"]) == 15
    assert figures["product"]["product_kji_tflops"] > 0 < figures["launch"]["site_us"]
    for example in (figures["example"], figures["small_example"]):
        assert min(example[f"over_{rival}"] for rival in ("limit", "openmp", "core")) > 0
    assert figures["summary"]["cases"] == 17
    assert all(row in chart.read_text() for row in ("tridiagonal_x", "example, 64x64"))


def test_the_typical_loops_match_their_openmp_versions(tmp_path: Path) -> None:
    figures = benchmark(tmp_path, "threads")["threads"]
    assert sum(name.endswith("_speed_up") for name in figures) == 12


@pytest.mark.network
def test_tra_adv_matches_and_stays_on_the_device(tmp_path: Path) -> None:
    figures = benchmark(tmp_path, "tra_adv")["tra_adv"]
    assert figures["to_device_bytes_per_step"] + figures["to_host_bytes_per_step"] <= 64
