"""Capturing a site, `kgbuild replay` and `kgbuild tune`."""

import json
import os
import sys
from importlib.util import find_spec

import pytest

from support.commands import run
from support.porting import run_on

STENCIL, SUM, PRINTING = 6, 15, 26
pytestmark = pytest.mark.extra_packages
with_pycuda = pytest.mark.skipif(not find_spec("pycuda"), reason="needs the `cuda` extra and a GPU")
on_each_device = pytest.mark.parametrize(
    "target", ["opencl", pytest.param("cuda", marks=[pytest.mark.gpu, with_pycuda])]
)


def error_of(folder, *words, env=None):
    result = run(["kgbuild", *words], folder, env, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    return line


@on_each_device
@pytest.mark.parametrize(("line", "number"), [(STENCIL, 90), (SUM, 1), (PRINTING, 1)])
def test_a_replay_gives_the_captured_results(capture_file, tmp_path, target, line, number):
    path = capture_file(target, line, number)
    found = json.loads(run(["kgbuild", "replay", path, "--json", "--runs=2"], tmp_path).stdout)
    assert (found["site"], found["results"]) == (f"main.f90:{line}", "identical")
    assert len(found["kernels"]) == (2 if line == SUM else 1)


def test_a_replay_tells_wrong_results_and_runs_an_unfinished_capture(capture_file, tmp_path):
    whole = capture_file("opencl", STENCIL).read_bytes()
    (tmp_path / "wrong").write_bytes(
        whole.replace(b"0x1.0000000000000p+2", b"0x1.0000000000000p+3")
    )
    wrong = run(["kgbuild", "replay", "wrong"], tmp_path, check=False)
    assert (wrong.returncode, "The results differ" in wrong.stdout) == (1, True)

    (tmp_path / "crash").write_bytes(whole[: whole.index(b'{"kind": "after"') + 200])
    assert "no results to compare" in run(["kgbuild", "replay", "crash"], tmp_path).stdout
    assert "can only be replayed" in error_of(tmp_path, "tune", "crash")
    assert "__kernel void" in run(["kgbuild", "replay", "crash", "--code"], tmp_path).stdout


@on_each_device
def test_the_runtime_uses_what_tuning_found(model, capture_file, tmp_path, target):
    tune = ["kgbuild", "tune", "--runs=1"]
    first = run([*tune, capture_file(target, STENCIL), "--json"], tmp_path)
    (kernel,) = json.loads(first.stdout)["kernels"]
    assert "100%" in first.stderr
    assert all(trial["seconds"] for trial in kernel["trials"])
    assert len({trial["shape"] for trial in kernel["trials"]}) == 7
    assert any(trial["specialised"] for trial in kernel["trials"])
    assert "KERNELGEN_TUNING=" in run([*tune, capture_file(target, SUM, 1)], tmp_path).stdout

    env = {"KERNELGEN_TUNING": str(tmp_path / "kernelgen.tuning"), "KERNELGEN_VERBOSE": "1"}
    result, _ = run_on(target, model.program, env=env)
    assert result.stdout == model.stdout
    tuned = {line.split(":")[2] for line in result.stderr.splitlines() if " is tuned" in line}
    assert tuned == {str(STENCIL), str(SUM - 1)}  # the sum is joined with the line before it


def test_a_variant_that_changes_a_result_is_rejected(capture_file, tmp_path):
    start, mark, cases = capture_file("opencl", STENCIL).read_bytes().partition(b'{"kind": "case"')
    cases = cases.replace(b"0x1.0000000000000p+2", b"0x1.0000000000000p+3")
    (tmp_path / "planted").write_bytes(start + mark + cases)
    found = json.loads(run(["kgbuild", "tune", "--runs=1", "planted", "--json"], tmp_path).stdout)
    (kernel,) = found["kernels"]
    assert [trial["seconds"] for trial in kernel["trials"] if trial["specialised"]] == [None]
    assert (tmp_path / "kernelgen.tuning").read_text().endswith("constants\n")


def test_what_is_missing_or_wrong_is_said(model, capture_file, tmp_path):
    path = capture_file("opencl", STENCIL)
    whole = path.read_bytes()
    files = {
        "notes": b"notes",
        "newer": whole.replace(b'"version": 1', b'"version": 2'),
        "damaged": whole.replace(b'"arguments": [', b'"arguments": [1, '),
        "cuda": whole.replace(b'"opencl"', b'"cuda"'),
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    assert "No such file" in error_of(tmp_path, "replay", "absent")
    assert "not a capture" in error_of(tmp_path, "replay", "notes")
    assert "another version" in error_of(tmp_path, "replay", "newer")
    assert "damaged" in error_of(tmp_path, "tune", "damaged")
    assert "left alone" in error_of(tmp_path, "tune", path, "-o", "notes")
    assert "an OpenCL device" in error_of(
        tmp_path, "replay", path, env={"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    )
    without = "import sys; sys.modules['pycuda'] = None; from kgbuild.driver.commands.main import *"
    result = run([sys.executable, "-c", f"{without}; main()", "tune", "cuda"], tmp_path)
    assert "pycuda is missing: install KernelGen with its `cuda` extra" in result.stderr
    (tmp_path / "pycuda").mkdir()  # as it fails to load where the driver is missing
    (tmp_path / "pycuda/__init__.py").write_text("raise ImportError('libcuda.so.1: not found')")
    shadowed = {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    assert "needs an NVIDIA GPU and its driver" in error_of(tmp_path, "tune", "cuda", env=shadowed)

    def message(site, file="kernelgen.capture"):
        env = {"KERNELGEN_CAPTURE": site, "KERNELGEN_CAPTURE_FILE": str(tmp_path / file)}
        return run([model.program], tmp_path, {**env, **always}, check=False).stderr

    always = {"KERNELGEN_TARGET": "opencl", "KERNELGEN_POLICY": "always"}
    assert "expected a site, as FILE:LINE" in message("main.f90")
    assert "nothing was captured: ain.f90:6 ran on a device 0 times" in message("ain.f90:6")
    assert "it is not a capture" in message("main.f90:6", "notes")
    assert (tmp_path / "notes").read_text() == "notes"


@pytest.mark.gpu
@with_pycuda
def test_a_hidden_gpu_is_named_as_missing(capture_file, tmp_path):
    path, hidden = capture_file("cuda", STENCIL), {"CUDA_VISIBLE_DEVICES": ""}
    assert "needs an NVIDIA GPU" in error_of(tmp_path, "replay", path, env=hidden)
