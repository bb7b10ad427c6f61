"""The OpenCL target: kernels as OpenCL C 1.2."""

import math
import re

from kgbuild.analysis import effects
from kgbuild.codegen.abi import END_OF_PATH, MOST_DIRECT_PARAMETERS
from kgbuild.codegen.opencl_barriers import (
    BARRIER,
    around_one_barrier,
    has_conditional_barrier,
    meeting_in_every_iteration,
)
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
    Space,
    Store,
    Var,
)
from kgbuild.ir.operations import OWN_ORIGINALS
from kgbuild.ir.types import BOOL, Type
from kgbuild.maths.routines import on_a_device, routine_for

# PoCL vectorises a kernel and then inlines it. LLVM's inliner then takes a gather or a scatter to
# touch no restricted array at all, and stores that it needs are dropped.
_PREAMBLE = """#pragma OPENCL FP_CONTRACT OFF
#ifdef POCL_DEVICE_ADDRESS_BITS
#define restrict
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif"""

_POWER = """{t} kg_power_{t}({t} base, long exponent) {{
  {wide} product = 1, square = base;
  for (ulong bits = abs(exponent); bits; bits >>= 1, square *= square)
    if (bits & 1) product *= square;
  return exponent >= 0 ? product : {inverse};
}}"""

_ATOMIC = """void kg_atomic_{name}_{t}_{space}(volatile __{space} {t} *element, {t} value) {{
  {bits} seen = as_{bits}(*element), expected;
  do {{
    expected = seen;
    {t} old = as_{t}(expected);
    seen = {exchange}((volatile __{space} {bits} *)element, expected, as_{bits}(({t}){merged}));
  }} while (seen != expected);
}}"""

# NVIDIA's assembler can fold a negation wrongly into a later shift, as `ptx.py` explains.
# Launches have no offset, which the compiler cannot know. It does see through a volatile variable.
_HIDDEN_ZERO = "int kg_zero(void) { return (int)get_global_offset(0); }"

_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&&", "or": "||",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
    "bit_and": "&", "bit_or": "|", "bit_xor": "^", "shl": "<<", "shr": ">>", "sar": ">>",
}  # fmt: skip
_WRAPPING = ("add", "sub", "mul", "shl")
_QUERIES = {"thread": "get_local_id", "block": "get_group_id", "blocks": "get_num_groups"}
# C compilers limit how deeply parentheses nest.
_DEEPEST = 40


def _type(type: Type) -> str:
    if type.is_real:
        return "float" if type.size == 4 else "double"
    return "bool" if type == BOOL else {1: "char", 2: "short", 4: "int", 8: "long"}[type.size]


def _unsigned(type: Type) -> str:
    return "ulong" if type.size == 8 else "uint"


def _constant(constant: Const) -> str:
    value, type = constant.value, _type(constant.type)
    if not constant.type.is_real:
        return f"(({type}){int(value) % 2**64:#x}UL)" if value < 0 else f"(({type}){value})"
    if math.isfinite(value):
        return f"({float(value).hex()}{'f' * (type == 'float')})"
    return f"(({type}){'NAN' if math.isnan(value) else '-INFINITY' if value < 0 else 'INFINITY'})"


def _is_narrow_negation(expr: Op) -> bool:
    if not expr.type.is_int or expr.type.size > 4:
        return False
    values = [integer_value(arg) for arg in expr.args]
    is_difference = expr.name == "sub" and values[0] == 0
    return expr.name == "neg" or is_difference or (expr.name == "mul" and -1 in values)


def _operation(name: str, type: Type, args: list[str]) -> str:
    c_type = _type(type)
    if type.is_int and name == "neg":
        name, args = "sub", ["0", *args]
    if type.is_int and name in _WRAPPING:
        wide = _unsigned(type)
        return f"({c_type})(({wide}){args[0]} {_INFIX[name]} ({wide}){args[1]})"
    if name in _INFIX:
        left = f"(u{c_type}){args[0]}" if name == "shr" else args[0]
        return f"({c_type})({left} {_INFIX[name]} {args[1]})"
    if name in ("neg", "not"):
        return f"({'-' if name == 'neg' else '!'}{args[0]})"
    if name == "fetch_add":
        return f"atom_add(&{args[0]}, {args[1]})"
    if name == "select":
        return f"({c_type})({args[0]} ? {args[1]} : {args[2]})"
    if name in ("cast", "narrow"):
        return f"({c_type}){args[0]}"
    if type.is_real and name in ("min", "max", "abs"):
        name = f"f{name}"
    name = {"bitcast": f"as_{c_type}", "leading_zeros": "clz"}.get(name, name)
    return f"({c_type}){name}({', '.join(args)})"


class _Writer:
    def __init__(self, function: Function, helpers: dict[str, None]) -> None:
        self.function = function
        self.helpers = helpers
        self.names: dict[object, str] = {}
        self.declarations: list[str] = []
        self.lines: list[str] = []
        self.exits: dict[str, str] = {}

    def _name(self, key: object, hint: str) -> str:
        stem = re.sub("[^a-zA-Z0-9]", "_", hint.partition(".")[0])
        return self.names.setdefault(key, f"v{len(self.names)}_{stem}")

    def _local(self, item: Var | Array) -> str:
        if item not in self.names:
            declaration = f"{_type(item.type)} {self._name(item, item.name)}"
            if isinstance(item, Array):
                space = "__local " if item.space is Space.BLOCK else ""
                declaration = f"{space}{declaration}[{integer_value(item.dims[0].extent)}]"
            self.declarations.append(f"  {declaration}{' = 0' * isinstance(item, Var)};")
        return self.names[item]

    def _parameters(self) -> list[str]:
        """As `kernelgen_abi.h` describes them. What is left out becomes a local variable."""
        function, parameters = self.function, []
        stored, items = effects.stored(function.body), function.parameters
        in_memory = len(items) - len(function.repeated) > MOST_DIRECT_PARAMETERS
        for slot, item in enumerate(items):
            type, name = _type(item.type), self._name(item, item.name)
            if isinstance(item, Var) and in_memory:
                value = f"*(__global const {type} *)(slots + {slot})"
                self.declarations.append(f"  {type} {name} = {value};")
            elif isinstance(item, Var):
                parameters.append(f"{type} {name}")
            elif item in function.repeated:
                pointer, previous = f"__global {type} *", self.names[items[slot - 1]]
                self.declarations.append(f"  {pointer}{name} = ({pointer}){previous};")
            else:
                is_shared = not function.repeated.isdisjoint(items[slot + 1 : slot + 2])
                constant = "" if item in stored or is_shared else "const "
                exclusive = "" if item in function.aliased or is_shared else "restrict "
                parameters.append(f"__global {constant}{type} *{exclusive}{name}")
        return parameters + ["__global const ulong *restrict slots"] * in_memory

    def write(self) -> str:
        parameters = self._parameters()
        if has_conditional_barrier(self.function.body):
            self._body(meeting_in_every_iteration(self.function.body), 1)
            self.lines = around_one_barrier(self.lines)
        else:
            self._body(self.function.body, 1)
        header = f"__kernel void {self.function.name}({', '.join(parameters)}) {{"
        return "\n".join([header, *self.declarations, *self.lines, "}"])

    def define(self, result: Expr) -> None:
        """As a helper that returns a value."""
        if (mark := f"/* {self.function.name} */") in self.helpers:
            return
        header = f"{_type(result.type)} {self.function.name}({', '.join(self._parameters())}) {{"
        self._body(self.function.body, 1)
        ending = f"  return {self._value(result)};"
        text = "\n".join([header, *self.declarations, *self.lines, ending, "}"])
        self.helpers[mark] = self.helpers[text] = None

    def _value(self, expr: Expr, depth: int = 0) -> str:
        if isinstance(expr, Const):
            return _constant(expr)
        if isinstance(expr, Var):
            return self._local(expr)
        if isinstance(expr, Load):
            return f"{self._local(expr.array)}[{self._value(expr.indices[0], depth + 1)}]"
        if not expr.args:
            query, _, direction = expr.name.partition("_")
            return f"(long){_QUERIES[query]}({'xyz'.index(direction or 'x')})"
        if depth > _DEEPEST:
            return self._chain(expr)
        return self._apply(expr, [self._value(arg, depth + 1) for arg in expr.args])

    def _apply(self, expr: Op, args: list[str]) -> str:
        expr = on_a_device(expr)
        if expr.name in OWN_ORIGINALS:
            callee = routine_for(expr.name, expr.type)
            _Writer(callee.function, self.helpers).define(callee.result)
            return f"{callee.function.name}({', '.join(args)})"
        if _is_narrow_negation(expr):
            self.helpers[_HIDDEN_ZERO] = None
            negated = args[-1] if integer_value(expr.args[0]) in (0, -1) else args[0]
            return _operation("sub", expr.type, ["kg_zero()", negated])
        if expr.name != "powi":
            return _operation(expr.name, expr.type, args)
        type, is_real = _type(expr.type), expr.type.is_real
        inverse = "1 / product" if is_real else "abs(base) == 1 ? product : 0"
        wide = type if is_real else "ulong"
        self.helpers[_POWER.format(t=type, wide=wide, inverse=inverse)] = None
        return f"kg_power_{type}({', '.join(args)})"

    def _chain(self, expr: Op) -> str:
        """A long run of operations on first operands, as a flat comma expression."""
        spine = [expr]
        while isinstance(first := spine[-1].args[0], Op) and first.args:
            spine.append(first)
        steps, value = [], self._value(spine[-1].args[0])
        for node in reversed(spine):
            result = self._local(Var(f"part.{len(self.names)}", node.type))
            steps.append(
                f"{result} = {self._apply(node, [value, *map(self._value, node.args[1:])])}"
            )
            value = result
        return f"({', '.join(steps)})"

    def _store(self, stmt: Store) -> str:
        element, value = self._value(Load(stmt.array, stmt.indices)), self._value(stmt.value)
        if not stmt.combine:
            return f"{element} = {value};"
        type, space = stmt.value.type, "local" if stmt.array.space is Space.BLOCK else "global"
        helper = _ATOMIC.format(
            name=stmt.combine,
            t=_type(type),
            space=space,
            bits=_unsigned(type),
            exchange="atom_cmpxchg" if type.size == 8 else "atomic_cmpxchg",
            merged=_operation(stmt.combine, type, ["old", "value"]),
        )
        self.helpers[helper] = None
        return f"kg_atomic_{stmt.combine}_{_type(type)}_{space}(&{element}, {value});"

    def _nested(self, header: str, body: Body, depth: int) -> None:
        self.lines.append(f"{'  ' * depth}{header} {{")
        self._body(body, depth + 1)
        self.lines.append(f"{'  ' * depth}}}")

    def _body(self, body: Body, depth: int) -> None:
        indent = "  " * depth
        for stmt in body:
            match stmt:
                case Assign():
                    self.lines.append(
                        f"{indent}{self._local(stmt.target)} = {self._value(stmt.value)};"
                    )
                case Store():
                    self.lines.append(indent + self._store(stmt))
                case If():
                    self._nested(f"if ({self._value(stmt.condition)})", stmt.then, depth)
                    if stmt.otherwise:
                        self._nested("else", stmt.otherwise, depth)
                case For():
                    counter = self._local(stmt.counter)
                    last = self._local(Var(f"last.{len(self.names)}", stmt.counter.type))
                    start = (
                        f"{last} = {self._value(stmt.upper)}, {counter} = {self._value(stmt.lower)}"
                    )
                    step = f"{counter} += {self._value(stmt.step or ONE)}"
                    self._nested(f"for ({start}; {counter} <= {last}; {step})", stmt.body, depth)
                case Repeat():
                    self._nested("for (;;)", stmt.body, depth)
                case Block():
                    end = self.exits[stmt.label] = self._name(object(), "end")
                    self._body(stmt.body, depth)
                    self.lines.append(f"{indent}{end}:;")
                case Break():
                    self.lines.append(f"{indent}goto {self.exits[stmt.label]};")
                case Call(name="barrier"):
                    self.lines.append(indent + BARRIER)
                case Call() if stmt.name == END_OF_PATH:
                    pass
                case _:
                    raise TypeError(f"cannot write {stmt}")


def to_opencl(kernels: list[Function]) -> str:
    helpers: dict[str, None] = {}
    definitions = [_Writer(kernel, helpers).write() for kernel in kernels]
    return "\n\n".join([_PREAMBLE, *helpers, *definitions]) + "\n"
