"""Other shapes of blocks and other code for a kernel, from trials or from a tuning file."""

import re
from pathlib import Path

import pytest

from kgbuild.driver.installation import find_ptxas
from support.commands import run
from support.devices import device_targets
from support.porting import run_on

DEVICES = list(device_targets())
STENCIL = 6
on_each_device = pytest.mark.parametrize("target", DEVICES)


def messages_of(model, target, **settings):
    env = {f"KERNELGEN_{name}": str(value) for name, value in {"VERBOSE": 1, **settings}.items()}
    result, profile = run_on(target, model.program, env=env)
    assert (result.returncode, result.stdout) == (0, model.stdout), result.stderr
    assert [site["runs"][target] for site in profile["sites"] if site["line"] == STENCIL] == [110]
    return result.stderr


@pytest.mark.skipif(DEVICES != ["opencl"], reason="a GPU is too fast for trials at this size")
def test_trials_find_a_shape_and_a_variant_which_are_remembered(model, tmp_path):
    assert re.search(rf":{STENCIL}: of 7 shapes, \w+ takes blocks", model.runs["opencl"].stderr)
    assert "specialised" not in model.runs["opencl"].stderr

    learnt = tmp_path / "learnt"
    assert "shapes" in messages_of(model, "opencl", TRIALS="shapes", LEARN=learnt)
    longer = messages_of(model, "opencl", TRIALS="all", LEARN=learnt)
    assert f":{STENCIL}: specialised" in longer
    assert "shapes" not in longer
    again = messages_of(model, "opencl", TRIALS="all", LEARN=learnt)
    assert re.search(rf":{STENCIL}: \w+ is tuned", again)
    assert "shapes" not in again
    assert not re.search("shapes|tuned", messages_of(model, "opencl", TRIALS="none", LEARN=learnt))


@on_each_device
def test_any_entry_of_a_tuning_file_gives_the_same_results(model, target, captured, tmp_path):
    """Every shape, with all integers constant: the first launch fits, and no later one."""
    capture = captured(target, STENCIL)
    (launch,), (kernel,), (case,) = capture.launches, capture.kernels.values(), capture.cases
    slots = [n for n, letter in enumerate(kernel.signature) if letter in "48"]
    assert 0 < len(set(slots) - set(case.constant_slots)) <= 2  # the step and the switch
    shapes = [grid.shifts for grid in case.grids] + [(7, 0, 0), (5, 1, 1)]  # and half blocks
    for number, shape in enumerate(shapes):
        chosen = slots if number == 1 else case.constant_slots if number == 2 else []
        constants = "".join(f" {n}={launch.arguments[n] % 2**64:x}" for n in chosen)
        sizes = (*launch.grid.blocks, *launch.grid.shifts, *shape)
        entry = "blocks {} {} {} shifts {} {} {} shape {} {} {}".format(*sizes)
        (tmp_path / "tuning").write_text(
            f"KernelGen tuning 1\r\n# a comment\ndevice {capture.header.device}\n"
            f"kernel {kernel.name} {kernel.signature} {entry} occupancy 0 constants{constants}\n"
        )
        messages = messages_of(model, target, TUNING=tmp_path / "tuning", TRIALS="none")
        assert (
            f"{kernel.name} is tuned" + ", with code of its own" * bool(chosen) + "\n" in messages
        )


@on_each_device
def test_each_variant_has_its_own_entry_in_the_code_cache(model, target, captured, tmp_path):
    capture = captured(target, STENCIL)
    (launch,), (kernel,), (case,) = capture.launches, capture.kernels.values(), capture.cases
    sizes = (*launch.grid.blocks, *launch.grid.shifts, *launch.grid.shifts)
    entry = "blocks {} {} {} shifts {} {} {} shape {} {} {}".format(*sizes)
    for message in ("kept code in the cache", "loaded code from the cache"):
        for slots in (case.constant_slots, case.constant_slots[:1]):
            constants = "".join(f" {n}={launch.arguments[n] % 2**64:x}" for n in slots)
            (tmp_path / "tuning").write_text(
                f"KernelGen tuning 1\ndevice {capture.header.device}\n"
                f"kernel {kernel.name} {kernel.signature} {entry} occupancy 0 constants{constants}"
            )
            messages = messages_of(model, target, TUNING=tmp_path / "tuning", CACHE_DIR=tmp_path)
            assert message in messages
            assert "with code of its own" in messages


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "it cannot be read"),
        ("results", "it is not a tuning file"),
        ("KernelGen tuning 2\n", "it is from another version of KernelGen"),
        ("KernelGen tuning 1\ndevice x\nkernel k p8 blocks 1 1\n", "line 3 is not valid"),
    ],
)
def test_a_bad_tuning_file_is_ignored(model, tmp_path, text, reason):
    if text:
        (tmp_path / "tuning").write_text(text)
    messages = messages_of(model, DEVICES[0], TUNING=tmp_path / "tuning", STRICT=0)
    assert f"ignoring {tmp_path / 'tuning'}, as {reason}" in messages


EDITOR = r"""
#include "kernel_text.h"
#include <stdio.h>
#include <stdlib.h>
void *kg_resize(void *memory, size_t bytes) { return realloc(memory, bytes); }
long kg_parse_digits(const char **text) { return strtol(*text, (char **)text, 10); }
int main(int count, char **words) {
    static char code[1 << 20];
    bool is_constant[64];
    uint64_t values[64];
    for (int slot = 0; words[2][slot]; slot++) {
        is_constant[slot] = kg_is_plain_integer(words[2][slot]);
        values[slot] = (uint64_t)-slot;
    }
    kg_edits edits = {is_constant, values, 8};
    return !fread(code, 1, sizeof code, stdin) ||
           puts(kg_kernel_text(code, KG_TARGET_CUDA, words[1], words[2], &edits)) < 0;
}
"""


def test_edited_ptx_assembles(model, captured, tmp_path):
    (kernel,) = captured(DEVICES[0], STENCIL).kernels.values()
    runtime = Path(__file__).parents[2] / "kgbuild/runtime"
    (tmp_path / "editor.c").write_text(EDITOR)
    sources = ["editor.c", runtime / "kernel_text.c", runtime / "text.c"]
    run(["gcc", f"-I{runtime}", *sources, "-o", "editor"], tmp_path)
    command = ["./editor", kernel.name, kernel.signature]
    ptx = run(command, tmp_path, stdin=model.units[0].ptx).stdout

    assert ptx.count(".entry") == 1
    loaded = {int(slot) for slot in re.findall(r"ld\.param.*_param_(\d+)\]", ptx)}
    assert {kernel.signature[slot] for slot in loaded} == set("pxyzf")
    assert f", {hex(2**64 - kernel.signature.index('8'))};" in ptx
    (tmp_path / "k.ptx").write_text(ptx)
    report = run([find_ptxas(), "-v", "-arch=sm_90", "k.ptx"], tmp_path).stderr
    assert int(re.search(r"Used (\d+) registers", report)[1]) <= 32


OCCUPANCY = r"""
#include "grids.h"
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    kg_grid free = {{4, 100, 7}, {7, 1, 0}}, fixed = {{4, 100, 7}, {0}};
    for (int word = 1; word < count; word++) {
        int64_t sizes[3];
        const kg_grid *own = words[word][0] == '+' ? &fixed : &free;
        kg_grid grid = kg_grid_for_occupancy(own, atoi(words[word]));
        kg_grid_sizes(&grid, sizes);
        printf("%ld %d\n", (long)sizes[1], (int)KG_THREADS_IN(sizes[2]));
    }
}
"""


def test_blocks_are_halved_where_more_threads_then_fit(tmp_path):
    runtime = Path(__file__).parents[2] / "kgbuild/runtime"
    (tmp_path / "main.c").write_text(OCCUPANCY)
    run(["gcc", f"-I{runtime}", "main.c", runtime / "grids.c"], tmp_path)
    whole, halved = ["0", "24", "64", "128", "169", "255", "+72"], ["65", "72", "90", "168"]
    lines = run(["./a.out", *whole, *halved], tmp_path).stdout.splitlines()
    assert lines == ["100 256"] * len(whole) + ["200 128"] * len(halved)
