"""Visiting and rebuilding trees."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from kgbuild.ir.build import make
from kgbuild.ir.nodes import (
    Array,
    Assign,
    Axis,
    Block,
    Body,
    Call,
    Const,
    Expr,
    For,
    If,
    Kernel,
    Load,
    Op,
    Repeat,
    Stmt,
    Store,
    Var,
    remembered,
)

_COMPOUND = (If, For, Repeat, Block, Kernel)


def operands(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Op):
        return expr.args
    return expr.indices if isinstance(expr, Load) else ()


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    pending = list(reversed(roots))
    while pending:
        expr = pending.pop()
        yield expr
        pending.extend(reversed(operands(expr)))


@remembered
def _variables_in(expr: Op | Load) -> frozenset[Var]:
    return frozenset(variables(*operands(expr)))


def variables(*roots: Expr) -> set[Var]:
    found: set[Var] = set()
    for root in roots:
        if isinstance(root, Var):
            found.add(root)
        elif not isinstance(root, Const):
            found |= _variables_in(root)
    return found


@remembered
def _loads_in(expr: Op | Load) -> tuple[Load, ...]:
    own = (expr,) if isinstance(expr, Load) else ()
    return own + loads(*operands(expr))


def loads(*roots: Expr) -> tuple[Load, ...]:
    """Outermost first."""
    found: tuple[Load, ...] = ()
    for root in roots:
        if isinstance(root, Op | Load):
            found += _loads_in(root)
    return found


def has_load(*roots: Expr) -> bool:
    return bool(loads(*roots))


def own_expressions(stmt: Stmt) -> tuple[Expr, ...]:
    """What a statement evaluates itself, leaving out the statements inside it."""
    match stmt:
        case Assign():
            return (stmt.value,)
        case Store():
            return (*stmt.indices, stmt.value)
        case If():
            return (stmt.condition,)
        case For():
            return (stmt.lower, stmt.upper, *([stmt.step] if stmt.step else []))
        case Kernel():
            return tuple(bound for axis in stmt.axes for bound in (axis.lower, axis.upper))
        case Call():
            return tuple(arg for arg in stmt.args if not isinstance(arg, Array))
    return ()


def bodies(stmt: Stmt) -> tuple[Body, ...]:
    if isinstance(stmt, If):
        return (stmt.then, stmt.otherwise)
    return (stmt.body,) if isinstance(stmt, For | Repeat | Block | Kernel) else ()


@remembered
def _statements_inside(stmt: Stmt) -> tuple[Stmt, ...]:
    return tuple(each for inner in bodies(stmt) for each in statements(inner))


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    for stmt in body:
        yield stmt
        if isinstance(stmt, _COMPOUND):
            yield from _statements_inside(stmt)


def expressions(body: Iterable[Stmt]) -> Iterator[Expr]:
    for stmt in statements(body):
        yield from subexpressions(*own_expressions(stmt))


def loops(body: Iterable[Stmt]) -> list[For]:
    return [stmt for stmt in statements(body) if isinstance(stmt, For)]


def perfect_nest(loop: For) -> list[For]:
    only = loop.body[0] if len(loop.body) == 1 else None
    return [loop, *(perfect_nest(only) if isinstance(only, For) else [])]


def kernels(body: Iterable[Stmt]) -> list[Kernel]:
    return [stmt for stmt in statements(body) if isinstance(stmt, Kernel)]


def rewrite(expr: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Applies `rule` to every node, operands first."""
    old = operands(expr)
    new = tuple(rewrite(operand, rule) for operand in old)
    if any(a is not b for a, b in zip(old, new, strict=True)):
        if isinstance(expr, Op):
            expr = make(expr.name, new, expr.type)
            if isinstance(expr, Var | Load):
                return expr  # folded to a part of its operands, which the rule has already seen
        elif isinstance(expr, Load):
            expr = Load(expr.array, new)
    return rule(expr)


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    if isinstance(expr, Var | Const):
        return values.get(expr, expr) if isinstance(expr, Var) else expr
    if values.keys().isdisjoint(_variables_in(expr)):
        return expr
    new = tuple(substitute(operand, values) for operand in operands(expr))
    return make(expr.name, new, expr.type) if isinstance(expr, Op) else Load(expr.array, new)


def _are_same(old: tuple[object, ...], new: tuple[object, ...]) -> bool:
    return len(old) == len(new) and all(map(operator.is_, old, new))


def map_own_expressions(stmt: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    """Like `map_bodies`, it returns the very same statement if nothing changes."""
    old = own_expressions(stmt)
    new = tuple(map(change, old))
    if _are_same(old, new):
        return stmt
    changed = iter(new)
    return _with_expressions(stmt, lambda _: next(changed))


def _with_expressions(stmt: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    """`change` is called in the order of `own_expressions`."""
    match stmt:
        case Assign():
            return replace(stmt, value=change(stmt.value))
        case Store():
            return replace(stmt, indices=tuple(map(change, stmt.indices)), value=change(stmt.value))
        case If():
            return replace(stmt, condition=change(stmt.condition))
        case For():
            lower, upper = change(stmt.lower), change(stmt.upper)
            return replace(stmt, lower=lower, upper=upper, step=stmt.step and change(stmt.step))
        case Kernel():
            axes = (Axis(a.counter, change(a.lower), change(a.upper)) for a in stmt.axes)
            return replace(stmt, axes=tuple(axes))
        case Call():
            args = (arg if isinstance(arg, Array) else change(arg) for arg in stmt.args)
            return replace(stmt, args=tuple(args))
    return stmt


def map_bodies(stmt: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if isinstance(stmt, If):
        then, otherwise = change(stmt.then), change(stmt.otherwise)
        is_same = _are_same(stmt.then, then) and _are_same(stmt.otherwise, otherwise)
        return stmt if is_same else replace(stmt, then=then, otherwise=otherwise)
    if isinstance(stmt, For | Repeat | Block | Kernel):
        body = change(stmt.body)
        return stmt if _are_same(stmt.body, body) else replace(stmt, body=body)
    return stmt


def rewrite_statements(body: Body, rule: Callable[[Stmt], Iterable[Stmt]]) -> Body:
    """Replaces every statement by what `rule` gives for it, inner ones first."""

    def visit(inner: Body) -> Body:
        return tuple(new for stmt in inner for new in rule(map_bodies(stmt, visit)))

    return visit(body)


def rewrite_expressions(body: Body, rule: Callable[[Expr], Expr]) -> Body:
    return rewrite_statements(
        body, lambda stmt: [map_own_expressions(stmt, lambda expr: rewrite(expr, rule))]
    )


def substitute_body(body: Body, values: Mapping[Var, Expr]) -> Body:
    """Replaces reads, and where the new value is a variable, assignments too."""

    def rule(stmt: Stmt) -> list[Stmt]:
        stmt = map_own_expressions(stmt, lambda expr: substitute(expr, values))
        if isinstance(stmt, Assign) and isinstance(target := values.get(stmt.target), Var):
            stmt = replace(stmt, target=target)
        return [stmt]

    return rewrite_statements(body, rule)


def rewrite_accesses(body: Body, rule: Callable[[Load], Load]) -> Body:
    """Changes the element that each load and store names."""

    def store_rule(stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, Store):
            element = rule(Load(stmt.array, stmt.indices))
            if element.array is not stmt.array or not _are_same(stmt.indices, element.indices):
                stmt = replace(stmt, array=element.array, indices=element.indices)
        return [stmt]

    def visit(expr: Expr) -> Expr:
        if not isinstance(expr, Op | Load) or not _loads_in(expr):
            return expr
        old = operands(expr)
        new = tuple(map(visit, old))
        if isinstance(expr, Op):
            return expr if _are_same(old, new) else make(expr.name, new, expr.type)
        element = rule(expr if _are_same(old, new) else Load(expr.array, new))
        return expr if element.array is expr.array and _are_same(old, element.indices) else element

    return rewrite_statements(body, lambda stmt: store_rule(map_own_expressions(stmt, visit)))


def rename_arrays(body: Body, arrays: Mapping[Array, Array]) -> Body:
    return rewrite_accesses(body, lambda e: Load(arrays.get(e.array, e.array), e.indices))
