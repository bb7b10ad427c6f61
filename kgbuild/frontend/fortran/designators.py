"""Turns a name with its components into IR variables and arrays.

Up to its last pointer or allocatable part, a designator is followed by host code. From there on
its elements lie at fixed strides, so `cells(i)%flux(k)` is one array with two subscripts.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from kgbuild.frontend.fortran.host_variables import HostArray, HostScalar
from kgbuild.frontend.fortran.symbols import Bounds, Scope, Symbol, type_key
from kgbuild.frontend.fortran.syntax import Lowered, Part, Range, parse
from kgbuild.frontend.fortran.text import names_in
from kgbuild.frontend.fortran.values import (
    FType,
    Point,
    Scalar,
    Value,
    from_parts,
    parts_of,
    unsupported,
)
from kgbuild.ir.build import ONE, ZERO, add, cast, const, fresh, fresh_name, integer_value, mul, op
from kgbuild.ir.nodes import TRUE, Array, Const, Dim, Expr, Load, Store, Var
from kgbuild.ir.types import I64
from kgbuild.ir.walk import has_load, variables
from kgbuild.report.remarks import Refusal, Verdict

if TYPE_CHECKING:
    from kgbuild.frontend.fortran.expressions import Expressions

_SHARES_MEMORY = ("dummy", "common", "equivalence", "target", "pointer")


@dataclass(frozen=True)
class Step:
    """One part of a designator."""

    part: Part
    symbol: Symbol
    rank: int

    @property
    def is_indirect(self) -> bool:
        return self.symbol.has("allocatable", "pointer")


def definitions_of(symbol: Symbol, lower: Expressions) -> list[Symbol]:
    """A variable's derived type, and then each that it extends."""
    if symbol.category == "associate" and symbol.type is None:
        return definitions_of(lower.selected_symbol(symbol), lower)
    return declared_definitions(symbol)


def declared_definitions(symbol: Symbol) -> list[Symbol]:
    spec, scope = symbol.declared_type()
    definitions = []
    while spec.base == "derived":
        definition = spec.definition() if spec.definition else scope.find(type_key(spec.kind))
        if definition is None or definition.has("unsupported"):
            return []
        definitions.append(definition)
        if definition.parent_type is None:
            break
        spec, scope = definition.parent_type, definition.scope
    return definitions


def members_of(symbol: Symbol, lower: Expressions) -> dict[str, Symbol]:
    return {n: m for each in definitions_of(symbol, lower) for n, m in each.members.items()}


def may_be_undefined(symbol: Symbol, is_root: bool, is_array: bool, type: FType) -> bool:
    """Host code reads through every pointer but one to an array of other than integers."""
    is_static = is_root and symbol.scope.kind in ("module", "imported", "program")
    if not symbol.has("pointer") or symbol.definition or symbol.has("dummy", "save") or is_static:
        return False
    return not (is_array and type.base != "integer")


def scalar_value(type: FType, parts: tuple[Var, ...], lower: Expressions) -> Value:
    def put(_: Point, value: Scalar) -> None:
        new = parts_of(value)
        if parts[0] in variables(*new[1:]):
            new = parts_of(lower.code.pin_scalar(value))
        for variable, part in zip(parts, new, strict=True):
            lower.code.assign(variable, part)

    return Value(type, lambda _: from_parts(parts), put=put)


def array_value(type: FType, array: Array, lower: Expressions, allocatable: str = "") -> Value:
    halves = [(ZERO,), (ONE,)] if type.base == "complex" else [()]
    dims = array.dims[len(halves[0]) :]
    lowers = tuple(dim.lower for dim in dims)

    def subscripts(point: Point) -> Point:
        return tuple(add(position, start) for position, start in zip(point, lowers, strict=True))

    def at(point: Point) -> Scalar:
        return from_parts(
            [cast(Load(array, (*half, *subscripts(point))), type.ir) for half in halves]
        )

    def put(point: Point, value: Scalar) -> None:
        indices = subscripts(point)
        if len(halves) > 1:
            value, indices = lower.code.pin_scalar(value), tuple(map(lower.code.pin_loads, indices))
        for half, part in zip(halves, parts_of(value), strict=True):
            lower.code.emit(
                Store(array, (*half, *indices), cast(part, array.type), lower.code.line)
            )

    # One is right for `a(1)`, and no valid program asks for an assumed size.
    shape = tuple(dim.extent or ONE for dim in dims)
    is_open = bool(dims) and dims[-1].extent is None
    return Value(type, at, shape, put, lowers, lowers, allocatable, is_open)


class Designator:
    def __init__(self, steps: list[Step], scope: Scope, lower: Expressions) -> None:
        self.lower, self.host, self.options = lower, lower.host, scope.options
        self.root, self.name = steps[0].symbol, steps[0].part.name
        split = max([0, *(position for position, step in enumerate(steps) if step.is_indirect)])
        self.steps, self.tail = steps, steps[split:]
        self.prefix = "".join(f"{step.part.text}%" for step in steps[:split])
        self.text = self.prefix + "%".join(step.part.name for step in self.tail)
        self.type = lower.type_of(steps[-1].symbol)
        self.may_alias = (
            any(step.symbol.has(*_SHARES_MEMORY) for step in steps)
            or self.root.category == "associate"
            or scope.is_marked(self.name, "associated")
        )
        if any(step.symbol.has("volatile", "unsupported") for step in steps) or scope.is_marked(
            self.name, "volatile"
        ):
            raise unsupported(f"'{self.name}', which is volatile or a coarray")
        self.host.names.add(self.name)
        self.presence = self._guard_prefix(split)

    def _guard_prefix(self, split: int) -> str:
        """Adds the checks that naming it needs. Returns one under which alone it has elements."""
        checks = [f"present({self.name})"] if self.root.has("optional") else []
        text = ""
        for position, step in enumerate(self.steps[: split + 1]):
            name = text + step.part.name
            if step.is_indirect:
                checks.append(
                    f"{'associated' if step.symbol.has('pointer') else 'allocated'}({name})"
                )
            if self._may_follow_undefined(step, is_last=step is self.steps[-1]):
                is_sure = not self.lower.code.is_conditional
                self.host.followed[name] = self.host.followed.get(name, False) or is_sure
            if position < split:
                checks += self._subscript_checks(step, name)
            text += f"{step.part.text}%"
        presence = checks.pop() if checks and len(self.tail) == 1 else ""
        self.host.guards.update(dict.fromkeys(checks))
        return presence

    def _may_follow_undefined(self, step: Step, is_last: bool) -> bool:
        is_array = is_last and step.rank > 0
        return may_be_undefined(step.symbol, step is self.steps[0], is_array, self.type)

    def _subscript_checks(self, step: Step, name: str) -> list[str]:
        arguments = step.part.arguments or ()
        if len(arguments) != step.rank:
            raise unsupported(f"a component of every element of '{name}'")
        checks = []
        for dim, argument in enumerate(arguments, start=1):
            value = None if isinstance(argument.value, Range) else self.lower.value(argument.value)
            index = value.expr() if value and not value.rank else None
            known = {v for s in self.host.scalars.values() if not s.presence for v in s.variables}
            # Inside the site a name can mean what it does not mean to host code.
            is_local = (
                not isinstance(argument.value, Lowered)
                and names_in(argument.text) & self.lower.names.keys()
            )
            if index is None or is_local or has_load(index) or not variables(index) <= known:
                raise unsupported(f"allocatable or pointer components of many elements of '{name}'")
            self.host.frozen |= variables(index)
            text = argument.text
            checks.append(f"({text})>=lbound({name},{dim}).and.({text})<=ubound({name},{dim})")
        return checks

    def whole(self) -> Value:
        """Without the subscripts from the last indirection on; the last part's come first."""
        if not self.type.is_supported:
            return self._shape_only()
        if all(step.rank == 0 for step in self.tail):
            return scalar_value(self.type, self._scalar().variables, self.lower)
        if self.text not in self.host.arrays:
            self.host.arrays[self.text] = self._array()
        last = self.tail[-1]
        is_whole = last.symbol.has("allocatable") and last.part.arguments is None
        array = self.host.arrays[self.text].array
        return array_value(self.type, array, self.lower, self.text if is_whole else "")

    def _shape_only(self) -> Value:
        def at(_: Point) -> NoReturn:
            raise Refusal(Verdict.UNSUPPORTED_TYPE, f"'{self.text}' is of type {self.type}")

        limits = [limit for step in reversed(self._limits()) for limit in step]
        shape = tuple(extent or ZERO for _, extent in limits)
        return Value(
            self.type, at, shape, lambda point, _: at(point), tuple(low for low, _ in limits)
        )

    def _scalar(self) -> HostScalar:
        if self.text not in self.host.scalars:
            count = 2 if self.type.base == "complex" else 1
            stem = self.text.replace(".", "_")
            parts = tuple(fresh(stem, self.type.ir) for _ in range(count))
            # USE can give one variable several names.
            is_imported = self.root.scope.kind == "imported"
            is_plain = count == len(self.steps) == 1 and not self.presence
            by_address = self.may_alias or is_imported or not is_plain
            self.host.scalars[self.text] = HostScalar(
                self.text,
                self.type,
                parts,
                self.root,
                len(self.steps) == 1,
                by_address,
                self.presence,
            )
        return self.host.scalars[self.text]

    def _element(
        self, limits: list[list[tuple[Expr, Expr | None]]], bump: tuple[int, int] | None
    ) -> str:
        """Names the first element of the first parts, or one further along one dimension."""
        texts, parts = self.host.word_texts(), []
        for position, (step, own) in enumerate(zip(self.tail, limits, strict=False)):
            subscripts = [
                (texts[low] if isinstance(low, Var) else f"({integer_value(low)}_8)")
                + (self._step(extent) if bump == (position, dim) else "")
                for dim, (low, extent) in enumerate(own)
            ]
            parts.append(step.part.name + (f"({','.join(subscripts)})" if own else ""))
        return self.prefix + "%".join(parts)

    def _step(self, extent: Expr | None) -> str:
        """To the next element. Where there is none, checked code makes do with a stride of zero."""
        if extent is None or not self.options.checks_host_code:
            return "+1"
        self.host.intrinsics.add("min")
        text = self.host.word_texts()[extent] if isinstance(extent, Var) else integer_value(extent)
        return f"+min(1_8,{text}-1_8)"

    def require_elements(self) -> None:
        """Leaves the site to the host unless the first element is there to be named."""
        guards, name = [self.presence], self.prefix
        for step in self.tail:
            name += step.part.name
            is_open = bool(step.symbol.bounds) and step.symbol.bounds[-1].upper == "*"
            dims = range(1, step.rank + 1)
            guards += [
                f"ubound({name},{d})>=lbound({name},{d})" for d in dims[: step.rank - is_open]
            ]
            name += f"({','.join(f'lbound({name},{d})' for d in dims)})%" if dims else "%"
        self.host.guards.update(dict.fromkeys(filter(None, guards)))

    def _limits(self) -> list[list[tuple[Expr, Expr | None]]]:
        """The lower bound and extent of each dimension of each part."""
        limits: list[list[tuple[Expr, Expr | None]]] = []
        for step in self.tail:
            name = (self._element(limits, None) + "%" if limits else self.prefix) + step.part.name
            limits.append([self._dimension(step, name, dim) for dim in range(step.rank)])
        return limits

    def _dimension(self, step: Step, name: str, dim: int) -> tuple[Expr, Expr | None]:
        symbol = step.symbol
        is_deferred = step.is_indirect or symbol.category == "associate"
        bounds = Bounds("?", "") if is_deferred else symbol.bounds[dim]
        if bounds.upper == "..":
            raise unsupported(f"'{name}', which has an assumed rank")
        low, high = (self._constant(text, symbol) for text in (bounds.lower or "1", bounds.upper))
        # Arrays declared alike in one place share their words, and so their address arithmetic.
        is_alike = (
            bounds.upper not in ("", "?", "*") and "?" not in bounds.lower and not self.presence
        )
        is_alike = is_alike and "(" not in bounds.lower + bounds.upper
        key = (symbol.scope, bounds) if is_alike else None
        lbound, ubound = (f"{end}bound({name},{dim + 1},8)" for end in "lu")
        lower = low or self.host.word(
            f"{symbol.name}_lower", lbound, self.presence, key and (key, 0)
        )
        is_last = dim == step.rank - 1 and step is self.steps[0]
        stands_for_any = bounds == Bounds("1", "1") and symbol.has("dummy", "common")
        stands_for_any &= not self.options.checks_bounds
        if is_last and symbol.category != "parameter" and (bounds.upper == "*" or stands_for_any):
            return lower, None
        if low and high:
            return lower, const(max(high.value - low.value + 1, 0))
        extent = f"{ubound}-{lbound}+1"
        return lower, self.host.word(
            f"{symbol.name}_extent", extent, self.presence, key and (key, 1)
        )

    def _constant(self, text: str, symbol: Symbol) -> Const | None:
        if text in ("", "?", "*"):
            return None
        names = (symbol.scope.find(name) for name in names_in(text))
        if any(each and each.category == "variable" for each in names):
            return None
        value = self.lower.constant(parse(text), symbol.scope)
        return const(value.value) if value else None

    @property
    def _is_field(self) -> bool:
        """Whether no other path of components leads to the same part of each structure."""
        return len(self.tail) > 1 and not any(step.symbol.has("parent") for step in self.tail)

    def _array(self) -> HostArray:
        limits, last = self._limits(), self.tail[-1].symbol
        is_contiguous = last.has("allocatable", "contiguous") or (
            not last.has("pointer", "result")  # a result may be a section of the caller's array
            and last.category != "associate"
            and all(b.upper for b in last.bounds)
        )
        dims = [Dim(ZERO, const(2), ONE)] if self.type.base == "complex" else []
        elements, strided = [self._element(limits, None)], []
        stride: Expr = const(len(dims) + 1)
        for position in reversed(range(len(self.tail))):
            for dim, (lower, extent) in enumerate(limits[position]):
                if not is_contiguous or position < len(self.tail) - 1:
                    stride = fresh(f"{last.name}_stride", I64)
                    strided.append(len(dims))
                    elements.append(self._element(limits, (position, dim)))
                dims.append(Dim(lower, extent, stride))
                stride = mul(stride, extent or ONE)
        present: Expr = TRUE
        if self.presence:
            present = op("ne", self.host.word("present", "1", self.presence, self.presence), 0)
        is_constant = self.root.category == "parameter"
        if is_constant and any(step.rank for step in self.steps[:-1]):
            raise unsupported(f"an array in the constant structure '{self.name}'")
        array = Array(
            name=fresh_name(self.text),
            type=self.type.stored,
            dims=tuple(dims),
            present=present,
            family=self.prefix + self.tail[0].part.name if self._is_field else None,
            may_alias=self.may_alias,
        )
        is_whole = is_constant
        if self.options.checks_host_code and not is_constant:
            is_whole = len(self.tail) == 1 and is_contiguous and not last.has("contiguous")
            if not is_whole:
                self.require_elements()
        names = (self.text,) if is_whole else tuple(elements)
        may_be_absent = is_whole and bool(self.presence)
        return HostArray(
            array, self.type, self.root, self.name, names, tuple(strided), is_whole, may_be_absent
        )
