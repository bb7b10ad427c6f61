"""Writes a function as LLVM IR. Subclasses supply what differs between host and device."""

import re
import struct
from collections.abc import Callable

from kgbuild.ir.build import ONE, integer_value
from kgbuild.ir.nodes import (
    Array,
    Assign,
    Block,
    Body,
    Break,
    Call,
    Const,
    Expr,
    For,
    Function,
    If,
    Load,
    Op,
    Repeat,
    Stmt,
    Store,
    Var,
)
from kgbuild.ir.operations import COMPARISONS, EXACT_REAL, LIBRARY, OWN_ORIGINALS
from kgbuild.ir.types import BOOL, Type
from kgbuild.ir.walk import subexpressions
from kgbuild.maths.routines import Routine, routine_for

_INTEGER = {
    "add": "add", "sub": "sub", "mul": "mul", "div": "sdiv", "rem": "srem", "shl": "shl",
    "shr": "lshr", "sar": "ashr", "bit_and": "and", "bit_or": "or", "bit_xor": "xor",
}  # fmt: skip
_REAL = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_INTEGER_INTRINSICS = {
    "min": "smin", "max": "smax", "abs": "abs", "popcount": "ctpop", "leading_zeros": "ctlz",
}  # fmt: skip
_REAL_INTRINSICS = {"min": "minnum", "max": "maxnum", "abs": "fabs", **{n: n for n in EXACT_REAL}}

# By squaring, as the compilers' own libraries do it.
_POWER = """
define internal {t} @kg_power_{name}({t} %base, i64 %exponent) alwaysinline {{
entry:
  %count = call i64 @llvm.abs.i64(i64 %exponent, i1 false)
  br label %loop
loop:
  %product = phi {t} [{one}, %entry], [%kept, %loop]
  %square = phi {t} [%base, %entry], [%squared, %loop]
  %bits = phi i64 [%count, %entry], [%rest, %loop]
  %odd = trunc i64 %bits to i1
  %times = {mul} {t} %product, %square
  %kept = select i1 %odd, {t} %times, {t} %product
  %squared = {mul} {t} %square, %square
  %rest = lshr i64 %bits, 1
  %more = icmp ne i64 %rest, 0
  br i1 %more, label %loop, label %exit
exit:
  {invert}
  %negative = icmp slt i64 %exponent, 0
  %result = select i1 %negative, {t} %inverse, {t} %kept
  ret {t} %result
}}"""
_INVERT_REAL = "%inverse = fdiv {t} 1.0, %kept"
_INVERT_INTEGER = """%near = add {t} %base, 1
  %unit = icmp ule {t} %near, 2
  %inverse = select i1 %unit, {t} %kept, {t} 0"""


def type_name(type: Type) -> str:
    if type.is_real:
        return "float" if type.size == 4 else "double"
    return "i1" if type == BOOL else f"i{type.bits}"


def _constant(value: Const) -> str:
    if value.type.is_real:
        return "0x" + struct.pack(">d", value.value).hex()
    return str(int(value.value))


def _may_divide_by_zero(expr: Op) -> bool:
    return expr.name in ("div", "rem") and expr.type.is_int and not integer_value(expr.args[1])


def _may_fault(expr: Expr) -> bool:
    return any(
        isinstance(node, Load)
        or (isinstance(node, Op) and (node.name == "peek" or _may_divide_by_zero(node)))
        for node in subexpressions(expr)
    )


class LlvmWriter:
    atomic_scope = ""

    def __init__(self, function: Function, declarations: dict[str, None]) -> None:
        self.function = function
        self.declarations = declarations  # the module's, each once
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.count = 0
        # Within one basic block: what each pure instruction gave, and what each variable holds.
        self.known: dict[str | Var, str] = {}
        self.slots: dict[Var, str] = {}
        self.pointers: dict[Array, str] = {}  # with their types
        self.exits: dict[str, str] = {}

    # What differs between targets

    def header(self, parameters: str) -> str:
        raise NotImplementedError

    def pointer_parameter(self, array: Array) -> tuple[str, str]:
        """Its type and its attributes."""
        return "ptr", ""

    def local_array(self, array: Array, shape: str) -> str:
        name = self.name(array.name)
        self.entry.append(f"{name} = alloca {shape}")
        return f"ptr {name}"

    def library_name(self, name: str) -> str:
        return name

    def special(self, expr: Op) -> str:
        raise NotImplementedError

    def bitcast(self, expr: Expr, target: Type) -> str:
        return self.emit(f"bitcast {self.typed(expr)} to {type_name(target)}")

    def divisor(self, value: str, type: str) -> str:
        return value

    def ending(self) -> str:
        return "ret void"

    def access_notes(self, array: Array) -> str:
        """Metadata for a load or a store."""
        return ""

    def loop_notes(self, loop: For) -> str:
        return ""

    def call(self, stmt: Call) -> None:
        raise NotImplementedError

    # The rest

    def write(self) -> str:
        declared = []
        for parameter in self.function.parameters:
            name = self.name(parameter.name)
            if isinstance(parameter, Array):
                type, attributes = self.pointer_parameter(parameter)
                self.pointers[parameter] = f"{type} {name}"
                declared.append(f"{type} {attributes} {name}")
            else:
                declared.append(f"{type_name(parameter.type)} {name}")
                self.store(parameter, name)
        self.body(self.function.body)
        ending = self.ending()
        lines = [*self.entry, "br label %start", "start:", *self.lines, ending]
        return "\n  ".join([self.header(", ".join(declared)) + " {", *lines]) + "\n}"

    def name(self, hint: str = "t") -> str:
        self.count += 1
        return f"%{re.sub('[^a-zA-Z0-9]', '_', hint.partition('.')[0]) or 't'}.{self.count}"

    def emit(self, instruction: str) -> str:
        if instruction in self.known:
            return self.known[instruction]
        self.count += 1
        name = f"%t{self.count}"
        self.lines.append(f"{name} = {instruction}")
        if not instruction.startswith(("load", "atomicrmw")) and " @kg_" not in instruction:
            self.known[instruction] = name
        return name

    def label(self) -> str:
        return self.name("b")[1:]

    def begin(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.known = {}

    def go_to(self, label: str, then_begin: str | None = None) -> None:
        self.lines.append(f"br label %{label}")
        self.begin(then_begin or label)

    def branch(
        self, condition: str, then: Callable[[], None], otherwise: Callable[[], None]
    ) -> None:
        yes, no, join = self.label(), self.label(), self.label()
        self.lines.append(f"br i1 {condition}, label %{yes}, label %{no}")
        self.begin(yes)
        then()
        self.go_to(join, no)
        otherwise()
        self.go_to(join)

    def slot(self, variable: Var) -> str:
        if variable not in self.slots:
            name, type = self.name(variable.name), type_name(variable.type)
            self.entry += [f"{name} = alloca {type}", f"store {type} zeroinitializer, ptr {name}"]
            self.slots[variable] = name
        return self.slots[variable]

    def store(self, variable: Var, value: str) -> None:
        self.known[variable] = value
        self.lines.append(f"store {type_name(variable.type)} {value}, ptr {self.slot(variable)}")

    def element(self, array: Array, index: Expr) -> str:
        if array not in self.pointers:
            shape = f"[{integer_value(array.dims[0].extent)} x {type_name(array.type)}]"
            self.pointers[array] = self.local_array(array, shape)
        base, offset = self.pointers[array], self.offset(array, index)
        address = self.emit(f"getelementptr {type_name(array.type)}, {base}, {offset}")
        return f"{base.rpartition(' ')[0]} {address}"

    def offset(self, array: Array, index: Expr) -> str:
        return self.typed(index)

    def invoke(self, name: str, result: str, args: list[str], attributes: str = "") -> str:
        types = ", ".join(arg.rpartition(" ")[0] for arg in args)
        self.declarations[f"declare {attributes} {result} @{name}({types})"] = None
        instruction = f"call {result} @{name}({', '.join(args)})"
        if result != "void":
            return self.emit(instruction)
        self.lines.append(instruction)
        return ""

    def body(self, body: Body) -> None:
        for stmt in body:
            self.statement(stmt)

    def statement(self, stmt: Stmt) -> None:
        match stmt:
            case Assign():
                self.store(stmt.target, self.value(stmt.value))
            case Store(combine=str(operation)):
                self.atomic(operation, Load(stmt.array, stmt.indices), stmt.value)
            case Store():
                value, address = self.typed(stmt.value), self.element(stmt.array, stmt.indices[0])
                self.lines.append(f"store {value}, {address}{self.access_notes(stmt.array)}")
            case If():
                then, otherwise = stmt.then, stmt.otherwise
                self.branch(
                    self.value(stmt.condition),
                    lambda: self.body(then),
                    lambda: self.body(otherwise),
                )
            case For():
                self.counted_loop(stmt)
            case Repeat():
                top = self.label()
                self.go_to(top)
                self.body(stmt.body)
                self.go_to(top, self.label())
            case Block():
                end = self.exits[stmt.label] = self.label()
                self.body(stmt.body)
                self.go_to(end)
            case Break():
                self.go_to(self.exits[stmt.label], self.label())
            case Call():
                self.call(stmt)
            case _:
                raise TypeError(f"cannot write {stmt}")

    def nonzero(self, value: str, type: str) -> str:
        is_zero = self.emit(f"icmp eq {type} {value}, 0")
        return self.emit(f"select i1 {is_zero}, {type} 1, {type} {value}")

    def atomic(self, operation: str, element: Load, amount: Expr) -> str:
        value, address = self.typed(amount), self.element(element.array, element.indices[0])
        name = "f" * amount.type.is_real + operation.removeprefix("bit_")
        return self.emit(f"atomicrmw {name} {address}, {value} {self.atomic_scope} monotonic")

    def counted_loop(self, loop: For) -> None:
        upper, step = self.value(loop.upper), self.value(loop.step or ONE)
        self.store(loop.counter, self.value(loop.lower))
        top, inside, end = self.label(), self.label(), self.label()
        self.go_to(top)
        counter = self.value(loop.counter)
        more = self.emit(f"icmp sle i64 {counter}, {upper}")
        self.lines.append(f"br i1 {more}, label %{inside}, label %{end}")
        self.begin(inside)
        self.body(loop.body)
        self.store(loop.counter, self.emit(f"add nsw i64 {counter}, {step}"))
        self.lines.append(f"br label %{top}{self.loop_notes(loop)}")
        self.begin(end)

    def typed(self, expr: Expr) -> str:
        return f"{type_name(expr.type)} {self.value(expr)}"

    def value(self, expr: Expr) -> str:
        if isinstance(expr, Const):
            return _constant(expr)
        type = type_name(expr.type)
        if isinstance(expr, Var):
            if expr not in self.known:
                self.known[expr] = self.emit(f"load {type}, ptr {self.slot(expr)}")
            return self.known[expr]
        if isinstance(expr, Load):
            address = self.element(expr.array, expr.indices[0])
            return self.emit(f"load {type}, {address}{self.access_notes(expr.array)}")
        name, args = expr.name, expr.args
        if name in ("and", "or", "select"):
            constant = Const(int(name == "or"), BOOL)
            arms = {"and": (args[1], constant), "or": (constant, args[1])}.get(name, args[1:])
            return self.choice(args[0], *arms)
        if name in ("cast", "narrow"):
            return self.cast(args[0], expr.type)
        if name == "bitcast":
            return self.bitcast(args[0], expr.type)
        if name in COMPARISONS:
            if args[0].type.is_real:
                test = "fcmp une" if name == "ne" else f"fcmp o{name}"
            else:
                test = f"icmp {name}" if name in ("eq", "ne") else f"icmp s{name}"
            return self.emit(f"{test} {self.typed(args[0])}, {self.value(args[1])}")
        if name == "fetch_add":
            assert isinstance(args[0], Load)
            return self.atomic("add", args[0], args[1])
        if name == "address" or not args:
            return self.special(expr)
        return self.arithmetic(expr, type)

    def arithmetic(self, expr: Op, type: str) -> str:
        name, is_real = expr.name, expr.type.is_real
        values = [self.value(arg) for arg in expr.args]
        typed = [f"{type_name(arg.type)} {v}" for arg, v in zip(expr.args, values, strict=True)]
        if instruction := (_REAL if is_real else _INTEGER).get(name):
            right = self.divisor(values[1], type) if instruction in ("sdiv", "srem") else values[1]
            return self.emit(f"{instruction} {typed[0]}, {right}")
        if name == "neg":
            return self.emit(f"fneg {typed[0]}" if is_real else f"sub {type} 0, {values[0]}")
        if name == "not":
            return self.emit(f"xor {typed[0]}, 1")
        if name in LIBRARY or name == "ldexp":
            return self.invoke(self.library_name(name + "f" * (expr.type.size == 4)), type, typed)
        if name in OWN_ORIGINALS:
            callee = routine_for(name, expr.type)
            RoutineWriter(callee, self.declarations, "internal").define()
            return self.emit(f"call {type} @{callee.function.name}({', '.join(typed)})")
        if name == "powi":
            invert = (_INVERT_REAL if is_real else _INVERT_INTEGER).format(t=type)
            one, mul = ("1.0", "fmul") if is_real else ("1", "mul")
            power = _POWER.format(t=type, name=expr.type, one=one, mul=mul, invert=invert)
            self.declarations[power] = None
            return self.emit(f"call {type} @kg_power_{expr.type}({', '.join(typed)})")
        intrinsic = (_REAL_INTRINSICS if is_real else _INTEGER_INTRINSICS)[name]
        defined_everywhere = ["i1 false"] if intrinsic in ("abs", "ctlz") else []
        return self.invoke(f"llvm.{intrinsic}.{expr.type}", type, typed + defined_everywhere)

    def choice(self, condition: Expr, then: Expr, otherwise: Expr) -> str:
        test = self.value(condition)
        if not _may_fault(then) and not _may_fault(otherwise):
            return self.emit(f"select i1 {test}, {self.typed(then)}, {self.typed(otherwise)}")
        result = Var(self.name("choice")[1:], then.type)
        self.branch(
            test,
            lambda: self.store(result, self.value(then)),
            lambda: self.store(result, self.value(otherwise)),
        )
        return self.value(result)

    def cast(self, expr: Expr, target: Type) -> str:
        source, value, type = expr.type, self.typed(expr), type_name(target)
        if target == BOOL:
            return self.emit(f"icmp ne {value}, 0")
        grows = target.size > source.size
        if source.is_real and target.is_real:
            instruction = "fpext" if grows else "fptrunc"
        elif source.is_real:
            return self.emit(f"freeze {type} {self.emit(f'fptosi {value} to {type}')}")
        elif target.is_real:
            instruction = "sitofp"
        else:
            instruction = "zext" if source == BOOL else "sext" if grows else "trunc"
        return self.emit(f"{instruction} {value} to {type}")


class RoutineWriter(LlvmWriter):
    def __init__(self, routine: Routine, declarations: dict[str, None], linkage: str) -> None:
        super().__init__(routine.function, declarations)
        self.routine, self.linkage = routine, linkage

    def define(self) -> None:
        if (mark := f"; {self.function.name}") not in self.declarations:
            self.declarations[mark] = self.declarations[self.write()] = None

    def header(self, parameters: str) -> str:
        start = f"define {self.linkage} {type_name(self.routine.result.type)} @{self.function.name}"
        return f"{start}({parameters}) nounwind{' alwaysinline' * self.routine.is_short}"

    def ending(self) -> str:
        return f"ret {self.typed(self.routine.result)}"
