"""The few things that the LLVM targets ask of llvmlite."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

Module = Any
Machine = Any


@cache
def machine_for(triple: str, cpu: str = "", features: str = "", level: int = 3) -> Machine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(
        cpu=cpu, features=features, opt=level, reloc="pic", codemodel="default"
    )


def parse(parts: list[str], machine: Machine) -> Module:
    # The parser aligns accesses by the layout it knows, and its default splits 64-bit integers.
    target = [f'target triple = "{machine.triple}"', f'target datalayout = "{machine.target_data}"']
    module = llvm.parse_assembly("\n".join(target + parts))
    module.verify()
    return module


def optimise(module: Module, machine: Machine) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = True
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


def vectorise(module: Module, machine: Machine) -> None:
    # Told that a loop is parallel, LLVM looks for no dependences. It would then gather strided
    # accesses into groups across the dependences within one iteration.
    llvm.set_option("kernelgen", "-enable-interleaved-mem-accesses=false")
    llvm.set_option("kernelgen", "-enable-masked-interleaved-mem-accesses=false")
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.loop_unrolling = True
    options.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


def as_local_assembly(module: Module, machine: Machine, prefix: str) -> str:
    """To share a file with other modules' assembly, and be seen in that file alone."""
    assembly = re.sub(r"(?<![\w.])\.L", f".L{prefix}", str(machine.emit_assembly(module)))
    return re.sub(r"(?m)^\s*\.(file\s.*|addrsig.*|(globl|hidden)\s.*)\n", "", assembly)


@contextmanager
def without_strength_reduction() -> Iterator[None]:
    """On nested loops that pass takes as long as all others, and x86-64 has little need of it."""
    llvm.set_option("kernelgen", "-disable-lsr=true")
    try:
        yield
    finally:
        llvm.set_option("kernelgen", "-disable-lsr=false")


def tidy(module: Module, machine: Machine) -> None:
    """Just the quick passes, for code that runs once a launch."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
