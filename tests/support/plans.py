"""Runs kernels that a test wrote by hand, on arrays of 64-bit integers."""

from pathlib import Path

from kgbuild.codegen import native
from kgbuild.codegen.launcher import compile_site
from kgbuild.codegen.opencl import to_opencl
from kgbuild.codegen.ptx import kernels_as_llvm, to_ptx
from kgbuild.driver.installation import find_libdevice
from kgbuild.driver.link import runtime_link_flags
from kgbuild.ir.build import integer_value
from kgbuild.ir.nodes import Array, Body
from kgbuild.ir.site import ArrayArgument, Plan, Signature, Variant
from support.commands import run
from support.devices import available_targets
from support.porting import cubin_of, run_on

_MAIN = """#include <stdio.h>
long gates[1], words[2], values[{size}];
void site(long *, long *);
int main(void) {{
    site(words, values);
    for (int n = 0; n < {size}; n++)
        printf("%ld\\n", values[n]);
    return !words[0];
}}
"""


def run_plan(folder: Path, body: Body, array: Array) -> dict[str, list[int]]:
    """What each target leaves in `array`, which starts as zeros."""
    plan = Plan((Variant(body),), (), frozenset(), frozenset(), (), ())
    compiled = compile_site("kg_test", plan, Signature((), (), (ArrayArgument(array, ()),), ()))
    sites = [native.NativeSite(compiled, "site", "plan", 1, is_serial=False, gate=0)]
    kernels = list(compiled.kernels)
    ptx = to_ptx(kernels_as_llvm(kernels), find_libdevice())
    cubin_of(ptx, folder / "plan.ptx")
    launchers = native.launchers_as_llvm(sites, "settle")
    assembly = native.to_assembly(launchers, sites, "gates", ptx, to_opencl(kernels))
    (folder / "plan.s").write_text(f".globl site\n{assembly}")
    (folder / "main.c").write_text(_MAIN.format(size=integer_value(array.dims[0].extent)))
    run(["gcc", "main.c", "plan.s", *runtime_link_flags(), "-lm", "-o", "program"], folder)
    values = {}
    for target in available_targets():
        result, _ = run_on(target, folder / "program")
        assert result.returncode == 0, f"on {target}: {result.stderr}"
        values[target] = [int(line) for line in result.stdout.split()]
    return values
