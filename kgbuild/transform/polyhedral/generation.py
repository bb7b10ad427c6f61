"""Writes a phase as a kernel. isl generates one thread's loops, for given values of the axes."""

from collections.abc import Callable, Sequence
from typing import Any

import islpy as isl

from kgbuild.analysis.affine_nests import AffineNest, IslMap
from kgbuild.analysis.linear import Linear, tidy
from kgbuild.analysis.polyhedra import IslSet
from kgbuild.ir.build import (
    ZERO,
    add,
    cast,
    combine,
    const,
    fresh,
    integer_value,
    mul,
    op,
    select,
    sub,
)
from kgbuild.ir.nodes import ON_CPU, Axis, Body, Expr, For, If, Kernel, Var
from kgbuild.ir.site import FRONT
from kgbuild.ir.types import BOOL, I64
from kgbuild.ir.walk import substitute_body
from kgbuild.transform.polyhedral.phases import Phase

# Of a parameter or a constant. Sums of their small multiples then do not overflow.
LARGEST_VALUE = 1 << 44
_PARAMETER, _DIMENSION = isl.dim_type.param, isl.dim_type.set


class Unwritable(Exception):
    """isl's code has a form that the IR lacks."""


def _moderate(number: Any) -> int:
    value: int = number.to_python()
    if abs(value) > LARGEST_VALUE:
        raise Unwritable
    return value


def _floor_quotient(a: Expr, b: Expr) -> Expr:
    divisor = integer_value(b) or 0
    if divisor.bit_count() == 1:
        return op("sar", a, divisor.bit_length() - 1) if divisor > 1 else a
    return op("div", sub(a, select(op("lt", a, 0), sub(b, 1), ZERO)), b)


def _truth(value: Expr) -> Expr:
    return value if value.type == BOOL else op("ne", value, 0)


def _folded(name: str) -> Callable[..., Expr]:
    is_logical = name in ("and", "or")
    return lambda *args: combine(name, map(_truth, args) if is_logical else args)


# The stubs of islpy lack the names that are Python's keywords.
_KINDS: Any = isl.ast_expr_op_type
_NODES: Any = isl.ast_node_type
_OPERATIONS: dict[Any, Callable[..., Expr]] = {
    **{
        getattr(_KINDS, name): _folded(name)
        for name in ("add", "sub", "mul", "min", "max", "eq", "le", "lt", "ge", "gt")
    },
    **dict.fromkeys((_KINDS.and_, _KINDS.and_then), _folded("and")),
    **dict.fromkeys((_KINDS.or_, _KINDS.or_else), _folded("or")),
    **dict.fromkeys((_KINDS.div, _KINDS.pdiv_q), _folded("div")),
    **dict.fromkeys((_KINDS.pdiv_r, _KINDS.zdiv_r), _folded("rem")),
    **dict.fromkeys((_KINDS.select, _KINDS.cond), lambda test, a, b: select(_truth(test), a, b)),
    _KINDS.fdiv_q: _floor_quotient,
    _KINDS.minus: lambda a: sub(ZERO, a),
}


def _operands(expr: Any) -> list[Any]:
    return [expr.get_op_arg(n) for n in range(expr.get_op_n_arg())]


class _Writer:
    def __init__(self, nest: AffineNest) -> None:
        self.statements = {each.name: each for each in nest.statements}
        self.values = {name: cast(expr, I64) for expr, name in nest.model.parameters.items()}

    def expression(self, expr: Any) -> Expr:
        if expr.get_type() == isl.ast_expr_type.int:
            return const(_moderate(expr.get_val()))
        if expr.get_type() == isl.ast_expr_type.id:
            return self.values[expr.get_id().get_name()]
        if expr.get_op_type() not in _OPERATIONS:
            raise Unwritable
        return _OPERATIONS[expr.get_op_type()](*map(self.expression, _operands(expr)))

    def code(self, node: Any) -> Body:
        match node.get_type():
            case _NODES.block:
                children = node.block_get_children()
                parts = (children.get_at(n) for n in range(children.n_ast_node()))
                return tuple(stmt for part in parts for stmt in self.code(part))
            case _NODES.if_:
                condition = _truth(self.expression(node.if_get_cond()))
                otherwise = self.code(node.if_get_else_node()) if node.if_has_else_node() else ()
                return (If(condition, self.code(node.if_get_then_node()), otherwise),)
            case _NODES.for_:
                return self.loop(node)
            case _NODES.user:
                name, *point = _operands(node.user_get_expr())
                statement = self.statements[name.get_id().get_name()]
                pairs = zip(statement.axes, point, strict=True)
                values = {axis.counter: tidy(self.expression(value)) for axis, value in pairs}
                return substitute_body(statement.body, values)
        raise Unwritable

    def loop(self, node: Any) -> Body:
        name, first = (
            node.for_get_iterator().get_id().get_name(),
            self.expression(node.for_get_init()),
        )
        if node.for_is_degenerate():
            self.values[name] = first
            return self.code(node.for_get_body())
        test, step = node.for_get_cond(), self.expression(node.for_get_inc())
        if test.get_op_type() not in (_KINDS.le, _KINDS.lt):
            raise Unwritable
        tested, end = _operands(test)
        if not tested.is_equal(node.for_get_iterator()):
            raise Unwritable
        last = sub(self.expression(end), int(test.get_op_type() == _KINDS.lt))
        counter = self.values[name] = fresh("_point", I64)
        if step != const(1):
            self.values[name] = add(first, mul(counter, step))
            first, last = ZERO, _floor_quotient(sub(last, first), step)
        return (For(counter, first, last, self.code(node.for_get_body())),)

    def span(self, line: IslSet) -> tuple[Expr, Expr]:
        """Bounds that hold a set of one dimension. Threads test for themselves what they run."""
        firsts, lasts = [], []
        for piece in line.remove_divs().coalesce().get_basic_sets():
            lows, highs = [], []
            for constraint in piece.remove_redundancies().get_constraints():
                factor = constraint.get_coefficient_val(_DIMENSION, 0).to_python()
                if not factor:
                    continue
                for sign in (1, -1) if constraint.is_equality() else (1,):
                    rest = self.rest(constraint).times(sign).to_expr()
                    bound = _floor_quotient(rest, const(abs(factor)))
                    if factor * sign > 0:
                        lows.append(tidy(sub(ZERO, bound)))
                    else:
                        highs.append(bound)
            if not lows or not highs:
                raise Unwritable
            firsts.append(combine("max", lows))
            lasts.append(combine("min", highs))
        return combine("min", dict.fromkeys(firsts)), combine("max", dict.fromkeys(lasts))

    def rest(self, constraint: Any) -> Linear:
        total = Linear({}, _moderate(constraint.get_constant_val()))
        for position in range(constraint.get_space().dim(_PARAMETER)):
            if factor := constraint.get_coefficient_val(_PARAMETER, position).to_python():
                value = self.values[constraint.get_dim_name(_PARAMETER, position)]
                total = total.plus(Linear({value: factor}))
        return total


def _counter_for(axis: IslMap, nest: AffineNest) -> Var:
    """Named for remarks: after the loop that it follows, if there is one."""
    for statement in sorted(nest.statements, key=lambda each: -len(each.axes)):
        own = axis.intersect_domain(nest.points[statement])
        for depth, loop in enumerate(() if own.is_empty() else statement.axes):
            if own.is_subset(isl.UnionMap(f"{{ {statement.point} -> [i{depth}] }}")):
                return fresh(loop.counter.name, I64)
    return fresh("_diagonal", I64)


def _runs_at(numbers: IslMap, name: str) -> IslSet:
    return numbers.intersect_range(isl.UnionSet(f"[{name}] -> {{ [{name}] }}")).domain()


def _values(numbers: IslMap, runs: IslSet) -> IslSet:
    return isl.Set.from_union_set(runs.apply(numbers))


def _anywhere() -> Any:
    return isl.AstBuild.from_context(isl.Set("{ : }"))


def _thread(writer: _Writer, order: IslMap) -> Body:
    depth = isl.Set.from_union_set(order.range()).dim(_DIMENSION)
    time = ", ".join(f"t{n}" for n in range(depth))
    one_loop_each = isl.UnionMap(f"{{ [{time}] -> atomic[depth] }}")
    build = _anywhere().set_options(one_loop_each)
    return writer.code(build.node_from_schedule_map(order))


def as_steps(phases: Sequence[Phase], nest: AffineNest, line: int) -> Body:
    def step(phase: Phase) -> Kernel | If:
        usual, *others = (_as_step(form, nest, line) for form in phase.forms)
        return If(ON_CPU, tuple(others), (usual,)) if others else usual

    return tuple(map(step, phases))


def _as_step(phase: Phase, nest: AffineNest, line: int) -> Kernel | If:
    writer, launched = _Writer(nest), phase.points
    if phase.front is not None:
        writer.values["front"] = front = fresh(FRONT, I64)
        launched = _runs_at(phase.front, "front")
    axes, own = [], launched
    for position, numbers in enumerate(phase.axes):
        counter = _counter_for(numbers, nest) if phase.front is None else fresh("_tile", I64)
        writer.values[f"axis{position}"] = counter
        axes.append(Axis(counter, *writer.span(_values(numbers, launched))))
        own = own.intersect(_runs_at(numbers, f"axis{position}"))
    kernel = Kernel(tuple(axes), _thread(writer, phase.order.intersect_domain(own)))
    if phase.front is None:
        return kernel
    fronts = For(front, *writer.span(_values(phase.front, phase.points)), (kernel,), line)
    has_points = _anywhere().expr_from_set(phase.points.params().coalesce())
    return If(_truth(writer.expression(has_points)), (fronts,))
