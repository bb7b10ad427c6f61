"""The CUDA target: LLVM IR, linked with libdevice, to PTX."""

import re
from collections.abc import Mapping
from pathlib import Path

import llvmlite.binding as llvm

from kgbuild.analysis import effects
from kgbuild.codegen import llvm_tools
from kgbuild.codegen.abi import BLOCK_THREADS, BUFFER_ALIGNMENT, END_OF_PATH, MOST_HOISTED_ARRAYS
from kgbuild.codegen.line_info import LineTable
from kgbuild.codegen.llvm_writer import LlvmWriter, type_name
from kgbuild.ir.lines import SourceLine, source_line
from kgbuild.ir.nodes import Array, Call, Const, Expr, Function, Op, Space, Stmt, Var
from kgbuild.ir.types import F64, I64, Type
from kgbuild.maths.routines import on_a_device

# The driver compiles this for any later device.
_ARCHITECTURE, _PTX_VERSION = "sm_70", "+ptx70"
# Parameters beyond 4 KiB need PTX 8.1, and so a driver of CUDA 12.1.
_MOST_ORDINARY_PARAMETERS, _ROOMY_PTX_VERSION = 512, "+ptx81"
_HIDDEN = "nounwind willreturn memory(inaccessiblemem: readwrite)"
_REGISTERS = {"thread": "tid", "block": "ctaid", "blocks": "nctaid"}
_preloaded: dict[Path, llvm_tools.Module] = {}


class _KernelWriter(LlvmWriter):
    atomic_scope = 'syncscope("device")'

    def __init__(self, function: Function, declarations: dict[str, None]) -> None:
        super().__init__(function, declarations)
        self.stored = set(effects.stored(function.body))
        buffers = [each for each in function.parameters if isinstance(each, Array)]
        is_crowded = len(buffers) > MOST_HOISTED_ARRAYS
        self.layouts = {p for p in function.parameters if is_crowded and p.type == I64}

    def element(self, array: Array, index: Expr) -> str:
        match index:
            # In two steps, or LLVM merges the addition into the mask that aligns a vector.
            case Op(name="add", args=(Var() as start, Const() as step)) if not self.layouts:
                first = super().element(array, start)
                address = self.emit(
                    f"getelementptr {type_name(array.type)}, {first}, {self.typed(step)}"
                )
                return f"{first.rpartition(' ')[0]} {address}"
        return super().element(array, index)

    def offset(self, array: Array, index: Expr) -> str:
        if not self.layouts or array.space is Space.THREAD:
            return self.typed(index)
        if self.function.has_short_offsets and array.type.size >= 4:
            return "i64 " + self.emit(f"zext i32 {self.afresh(index, 32)} to i64")
        return f"i64 {self.afresh(index, 64)}"

    def afresh(self, index: Expr, bits: int) -> str:
        """With many arrays, addresses that LLVM moves out of loops cost more registers than exist.

        Strides and origins are free operands, so they are hidden from it at each use. Parts of the
        sum may wrap around, as long as the whole fits.
        """
        type = f"i{bits}"
        if isinstance(index, Op) and index.name in ("add", "sub", "mul"):
            left, right = (self.afresh(arg, bits) for arg in index.args)
            return self.emit(f"{index.name} {type} {left}, {right}")
        value = self.emit(f"trunc {self.typed(index)} to i32") if bits == 32 else self.value(index)
        if index not in self.layouts:
            return value
        move = f'"mov.b{bits} $0, $1;", "{"=r,r" if bits == 32 else "=l,l"}"'
        return self.emit(f"call {type} asm sideeffect {move}({type} {value}) {_HIDDEN}")

    def header(self, parameters: str) -> str:
        limit = f'"nvvm.maxntid"="{BLOCK_THREADS}"'
        return f"define ptx_kernel void @{self.function.name}({parameters}) convergent {limit}"

    def pointer_parameter(self, array: Array) -> tuple[str, str]:
        exclusive = "" if array in self.function.aliased else "noalias"
        return "ptr addrspace(1)", f"align {BUFFER_ALIGNMENT} {exclusive}" + (
            "" if array in self.stored else " readonly"
        )

    def local_array(self, array: Array, shape: str) -> str:
        if array.space is not Space.BLOCK:
            return super().local_array(array, shape)
        name = f"@{self.function.name}_shared_{len(self.pointers)}"
        # LLVM joins neighbouring loads into wide ones, but forgets to align the array for them.
        self.declarations[f"{name} = internal addrspace(3) global {shape} undef, align 16"] = None
        return f"ptr addrspace(3) {name}"

    def bitcast(self, expr: Expr, target: Type) -> str:
        if not expr.type.is_real:
            return super().bitcast(expr, target)
        # Where PTX stores part of a register that holds a real number, NVIDIA's assembler converts
        # the number instead. Unpacking it first keeps LLVM from writing such a store.
        value, half = self.typed(expr), target.bits // 2
        if expr.type == F64:
            parts = [self.invoke(f"llvm.nvvm.d2i.{part}", "i32", [value]) for part in ("lo", "hi")]
        else:
            pair = self.emit(f'call {{i16, i16}} asm "mov.b32 {{$0, $1}}, $2;", "=h,=h,f"({value})')
            parts = [self.emit(f"extractvalue {{i16, i16}} {pair}, {n}") for n in (0, 1)]
        low, high = (self.emit(f"zext i{half} {part} to {target}") for part in parts)
        return self.emit(f"or {target} {low}, {self.emit(f'shl {target} {high}, {half}')}")

    def arithmetic(self, expr: Op, type: str) -> str:
        return super().arithmetic(on_a_device(expr), type)

    def library_name(self, name: str) -> str:
        return f"__nv_{name}"

    def special(self, expr: Op) -> str:
        register, _, direction = expr.name.partition("_")
        name = f"llvm.nvvm.read.ptx.sreg.{_REGISTERS[register]}.{direction or 'x'}"
        return self.emit(f"zext i32 {self.invoke(name, 'i32', [])} to i64")

    def call(self, stmt: Call) -> None:
        if stmt.name == END_OF_PATH:
            self.lines.append(f'call void asm sideeffect "", ""() {_HIDDEN}')
            return
        assert stmt.name == "barrier"
        self.invoke("llvm.nvvm.barrier0", "void", [])


class _LocatedWriter(_KernelWriter):
    def __init__(
        self, function: Function, declarations: dict[str, None], table: LineTable, line: SourceLine
    ) -> None:
        super().__init__(function, declarations)
        self.table, self.site_line = table, line
        self.scope = table.function(function.name, line)

    def header(self, parameters: str) -> str:
        return f"{super().header(parameters)} !dbg {self.scope}"

    def statement(self, stmt: Stmt) -> None:
        start, line = len(self.lines), getattr(stmt, "line", 0)
        super().statement(stmt)
        if line:
            known = line if isinstance(line, SourceLine) else source_line(line, self.site_line.file)
            self.table.locate(self.lines, start, known, self.scope)

    def ending(self) -> str:
        self.table.locate(self.lines, 0, self.site_line, self.scope)
        return super().ending()


def _without_shifted_negations(ptx: str) -> str:
    """NVIDIA's assembler can fold a negation into a later shift and addition, and then rounds the
    shift the wrong way. It leaves a complement and an increment alone."""
    shifted = set(re.findall(r"shr\.[sub]\d\d\s+%\w+, (%\w+),", ptx))

    def spelt_out(found: re.Match[str]) -> str:
        bits, result, value = found.groups()
        if result not in shifted:
            return found[0]
        return f"not.b{bits} \t{result}, {value};\n\tadd.s{bits} \t{result}, {result}, 1;"

    return re.sub(r"(?<=\n\t)neg\.s(32|64)\s+(%\w+), (%\w+);", spelt_out, ptx)


def kernels_as_llvm(kernels: list[Function], lines: Mapping[str, SourceLine] | None = None) -> str:
    """With `lines`, the line of each kernel's site, instructions are tied to the source."""
    declarations: dict[str, None] = {}
    if lines:
        table = LineTable(next(iter(lines.values())).file)
        definitions = [
            _LocatedWriter(each, declarations, table, lines[each.name]).write() for each in kernels
        ]
        definitions += table.definitions()
    else:
        definitions = [_KernelWriter(kernel, declarations).write() for kernel in kernels]
    return "\n".join([*declarations, *definitions]) + "\n"


def _library(libdevice: Path) -> llvm_tools.Module:
    library = llvm.parse_bitcode(libdevice.read_bytes())
    for function in library.functions:
        if not function.is_declaration and function.linkage != llvm.Linkage.internal:
            function.linkage = "linkonce_odr"  # so that a link takes only what is called
    return library


def preload(libdevice: Path) -> None:
    """For one later use, in this process or in each that is forked from it."""
    llvm_tools.machine_for("nvptx64-nvidia-cuda", _ARCHITECTURE, _PTX_VERSION)
    _preloaded[libdevice] = _library(libdevice)


def to_ptx(source: str, libdevice: Path) -> str:
    headers = re.findall(r"^define ptx_kernel .*", source, flags=re.MULTILINE)
    is_roomy = any(header.count("%") > _MOST_ORDINARY_PARAMETERS for header in headers)
    version = _ROOMY_PTX_VERSION if is_roomy else _PTX_VERSION
    machine = llvm_tools.machine_for("nvptx64-nvidia-cuda", _ARCHITECTURE, version)
    module = llvm_tools.parse([source], machine)
    if any(function.name.startswith("__nv_") for function in module.functions):
        library = _preloaded.pop(libdevice, None) or _library(libdevice)
        library.triple, library.data_layout = module.triple, module.data_layout
        module.link_in(library)
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"
    llvm_tools.optimise(module, machine)
    return _without_shifted_negations(str(machine.emit_assembly(module)))
