"""Visiting and rebuilding trees."""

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
)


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


def variables(*roots: Expr) -> set[Var]:
    return {expr for expr in subexpressions(*roots) if isinstance(expr, Var)}


def has_load(*roots: Expr) -> bool:
    return any(isinstance(expr, Load) for expr in subexpressions(*roots))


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


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    pending = list(body)[::-1]
    while pending:
        stmt = pending.pop()
        yield stmt
        for inner in reversed(bodies(stmt)):
            pending.extend(reversed(inner))


def expressions(body: Iterable[Stmt]) -> Iterator[Expr]:
    for stmt in statements(body):
        yield from subexpressions(*own_expressions(stmt))


def loops(body: Iterable[Stmt]) -> list[For]:
    return [stmt for stmt in statements(body) if isinstance(stmt, For)]


def kernels(body: Iterable[Stmt]) -> list[Kernel]:
    return [stmt for stmt in statements(body) if isinstance(stmt, Kernel)]


def rewrite(expr: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Applies `rule` to every node, operands first."""
    old = operands(expr)
    new = tuple(rewrite(operand, rule) for operand in old)
    if any(a is not b for a, b in zip(old, new, strict=True)):
        if isinstance(expr, Op):
            expr = make(expr.name, new, expr.type)
        elif isinstance(expr, Load):
            expr = Load(expr.array, new)
    return rule(expr)


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    return rewrite(expr, lambda node: values.get(node, node) if isinstance(node, Var) else node)


def map_own_expressions(stmt: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    match stmt:
        case Assign():
            return replace(stmt, value=change(stmt.value))
        case Store():
            return replace(stmt, indices=tuple(map(change, stmt.indices)), value=change(stmt.value))
        case If():
            return replace(stmt, condition=change(stmt.condition))
        case For():
            step = change(stmt.step) if stmt.step else None
            return replace(stmt, lower=change(stmt.lower), upper=change(stmt.upper), step=step)
        case Kernel():
            axes = (Axis(a.counter, change(a.lower), change(a.upper)) for a in stmt.axes)
            return replace(stmt, axes=tuple(axes))
        case Call():
            args = (arg if isinstance(arg, Array) else change(arg) for arg in stmt.args)
            return replace(stmt, args=tuple(args))
    return stmt


def map_bodies(stmt: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if isinstance(stmt, If):
        return replace(stmt, then=change(stmt.then), otherwise=change(stmt.otherwise))
    if isinstance(stmt, For | Repeat | Block | Kernel):
        return replace(stmt, body=change(stmt.body))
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
            stmt = replace(stmt, array=element.array, indices=element.indices)
        return [stmt]

    loaded = rewrite_expressions(body, lambda e: rule(e) if isinstance(e, Load) else e)
    return rewrite_statements(loaded, store_rule)


def rename_arrays(body: Body, arrays: Mapping[Array, Array]) -> Body:
    return rewrite_accesses(body, lambda e: Load(arrays.get(e.array, e.array), e.indices))
