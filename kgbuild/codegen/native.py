"""What joins the host's object: the launchers, the tables of `kernelgen_abi.h`, and device code."""

import os
import re
from collections.abc import Set
from dataclasses import dataclass

import llvmlite.binding as llvm

from kgbuild.codegen import llvm_tools
from kgbuild.codegen.abi import (
    ABI_VERSION,
    PRINT_BEGINS,
    PRINT_NO_ADVANCE,
    PRINT_UNFORMATTED,
    PRINT_VARIABLE_FORMAT,
    SITE_FOLLOWED,
    SITE_FOR_DEVICES,
    SITE_SERIAL,
    signature,
)
from kgbuild.codegen.cpu import module as cpu_module
from kgbuild.codegen.launcher import CompiledSite
from kgbuild.codegen.llvm_writer import LlvmWriter, type_name
from kgbuild.ir.build import address_of
from kgbuild.ir.events import Print
from kgbuild.ir.nodes import Array, Call, Function, Load, Op
from kgbuild.ir.site import symbol_address

_KERNEL = "{ptr, ptr, ptr, ptr}"
SITE = "{ptr, ptr, i64, i64, ptr, i64, ptr, ptr, i64, ptr, i64, ptr}"
_VARIABLE = "{ptr, i64, i64, i64, i64}"
_PRINT, _ITEM = "{i64, ptr, i64, ptr, i64, i64, i64, ptr}", "{i64, i64, ptr}"
_UNIT = "{i64, ptr, ptr, i64, ptr, ptr}"
_OPTIONAL = "extern_weak hidden"

# What host code calls. Where no runtime was linked it does nothing, and so declines.
_ENTRY = """define hidden void @{symbol}({parameters}) nounwind {{
  %linked = icmp ne ptr @kg_site_begin, null
  br i1 %linked, label %enter, label %decline
enter:
  %site = getelementptr {site_type}, ptr @kg.sites, i64 {number}
  %floats = call i64 @kg_site_enter(ptr %site)
  %admitted = icmp sge i64 %floats, 0
  br i1 %admitted, label %launch, label %decline
launch:
  call void @kg.{name}(ptr %site, ptr @kg.kernels.{number}, {parameters})
  call void @kg_site_leave(i64 %floats)
  ret void
decline:
  ret void
}}"""

_AROUND = """declare extern_weak hidden i64 @kg_site_enter(ptr)
declare extern_weak hidden void @kg_site_leave(i64)"""

_SETTLE = """declare extern_weak hidden void @kg_settle()
define hidden void @{symbol}() nounwind {{
  %linked = icmp ne ptr @kg_settle, null
  br i1 %linked, label %settle, label %done
settle:
  call void @kg_settle()
  br label %done
done:
  ret void
}}"""


@dataclass(frozen=True)
class NativeSite:
    compiled: CompiledSite
    symbol: str
    file: str
    line: int
    is_serial: bool
    gate: int  # its place among the host code's gates
    is_followed: bool = False
    to_twin_gate: int = 0  # how many words further its gate for twins lies, if it has one


def quoted(data: bytes) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda m: b"\\%02X" % m[0][0], data).decode()
    return f'"{escaped}"'


class _LauncherWriter(LlvmWriter):
    def header(self, parameters: str) -> str:
        return f"define internal void @kg.{self.function.name}({parameters}) nounwind"

    def arithmetic(self, expr: Op, type: str) -> str:
        if expr.name != "peek":
            return super().arithmetic(expr, type)
        address = self.emit(f"inttoptr {self.typed(expr.args[0])} to ptr")
        return self.emit(f"load {type}, ptr {address}, align 1")

    def special(self, expr: Op) -> str:
        element = expr.args[0]
        assert isinstance(element, Load)
        return self.emit(f"ptrtoint {self.element(element.array, element.indices[0])} to i64")

    def divisor(self, value: str, type: str) -> str:
        # Footprints are worked out also for code that will not run.
        return self.nonzero(value, type)

    def call(self, stmt: Call) -> None:
        args = [self.typed(address_of(a) if isinstance(a, Array) else a) for a in stmt.args]
        if stmt.name == "poke":
            self.lines.append(
                f"store {args[1]}, ptr {self.emit(f'inttoptr {args[0]} to ptr')}, align 1"
            )
            return
        if stmt.result and (symbol := stmt.name.removeprefix(symbol_address(""))) != stmt.name:
            name = f"@{quoted(os.fsencode(symbol))}"
            if not symbol.startswith("kg."):  # ours are defined with the tables
                self.declarations[f"{name} = extern_weak global i8"] = None
            self.store(stmt.result, self.emit(f"ptrtoint ptr {name} to i64"))
            return
        result = self.invoke(stmt.name, "i64" if stmt.result else "void", args, _OPTIONAL)
        if stmt.result:
            self.store(stmt.result, result)


class Tables:
    def __init__(self, on_cpu: Set[str]) -> None:
        self.on_cpu = on_cpu  # names of kernels
        self.lines: list[str] = []
        self.strings: dict[bytes, str] = {}

    def string(self, text: str) -> str:
        return self.data(os.fsencode(text))

    def data(self, data: bytes, name: str = "") -> str:
        if name or data not in self.strings:
            name = self.strings[data] = f"@{name or f'kg.text.{len(self.lines)}'}"
            value = f"[{len(data) + 1} x i8] c{quoted(data + bytes(1))}"
            self.lines.append(f"{name} = private constant {value}, align 16")
        return self.strings[data]

    def source_text(self, text: str | None) -> str:
        return "null" if text is None else self.data(text.encode("latin-1"))

    def print(self, name: str, kind: Print) -> str:
        items = (
            f"{{i64 {ord(i.type)}, i64 {i.size}, ptr {self.source_text(i.text)}}}"
            for i in kind.items
        )
        self.array(name, _ITEM, list(items))
        flags = (
            PRINT_BEGINS * kind.begins
            | PRINT_NO_ADVANCE * (not kind.advances)
            | PRINT_UNFORMATTED * (not kind.is_formatted)
            | PRINT_VARIABLE_FORMAT * kind.has_variable_format
        )
        return (
            f"{{i64 {flags}, ptr {self.string(kind.file)}, i64 {kind.line},"
            f" ptr {self.source_text(kind.format)}, i64 {len(kind.format or '')},"
            f" i64 {kind.key_count}, i64 {len(kind.items)}, ptr @kg.{name}}}"
        )

    def array(self, name: str, type: str, items: list[str]) -> None:
        values = ", ".join(f"{type} {item}" for item in items)
        self.lines.append(
            f"@kg.{name} = internal global [{len(items)} x {type}] [{values}], align 8"
        )

    def signature(self, kernel: Function) -> str:
        return signature(kernel)

    def kernel(self, kernel: Function) -> str:
        texts = f"ptr {self.string(kernel.name)}, ptr {self.string(self.signature(kernel))}"
        cpu = "null"
        if kernel.name in self.on_cpu:
            cpu = f"@{cpu_module.table_name(kernel.name)}"
            self.lines.append(f"{cpu} = external dso_local constant i8")
        return f"{{{texts}, ptr null, ptr {cpu}}}"

    def site(self, number: int, site: NativeSite, gates: str) -> str:
        kernels = site.compiled.kernels
        self.array(f"kernels.{number}", _KERNEL, [self.kernel(kernel) for kernel in kernels])
        entries = [
            f"getelementptr ({_KERNEL}, ptr @kg.kernels.{number}, i64 {n})"
            for n in range(len(kernels))
        ]
        self.array(f"list.{number}", "ptr", entries)
        variables = [
            f"{{ptr {self.string(v.name)}, i64 {ord(v.type)}, i64 {v.size}, i64 {v.rank},"
            f" i64 {v.number}}}"
            for v in site.compiled.variables
        ]
        self.array(f"variables.{number}", _VARIABLE, variables)
        prints = [self.print(f"items.{number}.{n}", p) for n, p in enumerate(site.compiled.prints)]
        self.array(f"prints.{number}", _PRINT, prints)
        for name, data in site.compiled.constants:
            self.data(data, name)
        flags = SITE_SERIAL * site.is_serial | SITE_FOLLOWED * site.is_followed
        flags |= site.to_twin_gate << 32  # as `KG_TO_TWIN_GATE` reads it
        return (
            f"{{ptr @kg.unit, ptr {self.string(site.file)}, i64 {site.line},"
            f" i64 {flags | site.compiled.flags},"
            f" ptr getelementptr (i64, ptr @{gates}, i64 {site.gate}),"
            f" i64 {len(kernels)}, ptr @kg.list.{number}, ptr null,"
            f" i64 {len(prints)}, ptr @kg.prints.{number},"
            f" i64 {len(variables)}, ptr @kg.variables.{number}}}"
        )

    def unit(self, sites: list[NativeSite], gates: str, ptx: str, opencl: str) -> None:
        self.array("sites", SITE, [self.site(n, site, gates) for n, site in enumerate(sites)])
        code = ", ".join(f"ptr {self.string(text) if text else 'null'}" for text in (ptx, opencl))
        self.lines += [
            f"@{gates} = external global i64",
            f"@kg.unit = internal global {_UNIT}"
            f" {{i64 {ABI_VERSION}, {code}, i64 {len(sites)}, ptr @kg.sites, ptr null}}",
            '@kg.entry = internal global ptr @kg.unit, section "kg_units", align 8',
            '@llvm.used = appending global [1 x ptr] [ptr @kg.entry], section "llvm.metadata"',
        ]


def launchers_as_llvm(sites: list[NativeSite], settle_symbol: str) -> str:
    declarations: dict[str, None] = {}
    definitions = [_AROUND, _SETTLE.format(symbol=settle_symbol)]
    for number, site in enumerate(sites):
        launcher = site.compiled.launcher
        parameters = ", ".join(
            f"{'ptr' if isinstance(p, Array) else type_name(p.type)} %a{n}"
            for n, p in enumerate(launcher.parameters[2:])
        )
        definitions += [
            _LauncherWriter(launcher, declarations).write(),
            _ENTRY.format(
                symbol=site.symbol,
                name=launcher.name,
                parameters=parameters,
                site_type=SITE,
                number=number,
            ),
        ]
    return "\n".join([*declarations, *definitions]) + "\n"


def to_assembly(
    launchers: str, sites: list[NativeSite], gates: str, ptx: str, opencl: str, cpu: bool = True
) -> str:
    """With `cpu`, the parallel sites' kernels are also built for the CPU target."""
    threaded = [site for site in sites if cpu and not site.is_serial]
    threaded = [site for site in threaded if not site.compiled.flags & SITE_FOR_DEVICES]
    cpu_kernels = [kernel for site in threaded for kernel in site.compiled.cpu_kernels]
    tables = Tables({kernel.name for kernel in cpu_kernels})
    tables.unit(sites, gates, ptx, opencl)
    machine = llvm_tools.machine_for(llvm.get_process_triple(), level=0)
    module = llvm_tools.parse([launchers, *tables.lines], machine)
    llvm_tools.tidy(module, machine)
    assembly = str(machine.emit_assembly(module))
    # The host's code is in the same file, so its sites need not be seen outside it.
    own = "|".join(re.findall(r"^define hidden void @(kgq_s\w+)", launchers, flags=re.MULTILINE))
    unwanted = rf"^\s*\.(file\s.*|addrsig.*|(globl|hidden)\s+({own})\b.*)\n"
    kernels = f"\t.text\n{cpu_module.to_assembly(cpu_kernels)}" if cpu_kernels else ""
    return re.sub(unwanted, "", assembly, flags=re.MULTILINE) + kernels
