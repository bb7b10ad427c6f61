"""Takes scalars out of loops where a formula gives their values: inductions and last values."""

from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.analysis.reductions import split_update
from kgbuild.ir.build import add, combine, fresh, mul, narrow, op, sub, trip_count
from kgbuild.ir.nodes import Assign, Body, Expr, For, If, Stmt, Var
from kgbuild.ir.types import I32, I64
from kgbuild.ir.walk import rewrite_statements, substitute_body


def _increment(loop: For, variable: Var) -> Expr | None:
    """What every iteration adds to the variable, if that is always the same."""
    changing, steps = effects.assigned((loop,)), []
    for stmt in loop.body:
        if variable in effects.assigned((stmt,)):
            update = split_update(stmt.value, variable) if isinstance(stmt, Assign) else None
            if not update or update[0] != "add" or not effects.is_invariant(update[1], changing):
                return None
            steps.append(update[1])
    return combine("add", steps)


def _replace_inductions(stmt: Stmt) -> list[Stmt]:
    if not isinstance(stmt, For) or effects.escaping_breaks(stmt.body):
        return [stmt]
    loop, after = stmt, []
    for variable in dict.fromkeys(s.target for s in stmt.body if isinstance(s, Assign)):
        step = _increment(loop, variable) if variable.type in (I32, I64) else None
        if step is None:
            continue
        inside = fresh(variable.name, variable.type)
        done = narrow(sub(loop.counter, loop.lower), variable.type)
        start = Assign(inside, add(variable, mul(done, step)))
        loop = replace(loop, body=(start, *substitute_body(loop.body, {variable: inside})))
        trips = narrow(trip_count(loop.lower, loop.upper), variable.type)
        after.append(Assign(variable, add(variable, mul(trips, step)), loop.line))
    return [loop, *after]


def replace_inductions(body: Body) -> Body:
    return rewrite_statements(body, _replace_inductions)


def _slice(body: Body, variable: Var, changing: set[Var], counter: Var) -> Body | None:
    """The assignments to `variable`, if the last iteration is sure to make the last of them."""
    kept: list[Stmt] = []
    for stmt in body:
        if variable not in effects.assigned((stmt,)):
            continue
        if isinstance(stmt, Assign) and effects.is_invariant(stmt.value, changing - {counter}):
            kept.append(stmt)
            continue
        if not isinstance(stmt, If) or not effects.is_invariant(stmt.condition, changing):
            return None
        then, otherwise = (
            _slice(b, variable, changing, counter) for b in (stmt.then, stmt.otherwise)
        )
        if then is None or otherwise is None:
            return None
        kept.append(If(stmt.condition, then, otherwise))
    return tuple(kept)


def _sink_last_values(stmt: Stmt) -> list[Stmt]:
    if not isinstance(stmt, For) or effects.escaping_breaks(stmt.body):
        return [stmt]
    changing = effects.assigned((stmt,))
    unread = sorted(changing - effects.read((stmt,)), key=lambda variable: variable.name)
    slices = {v: found for v in unread if (found := _slice(stmt.body, v, changing, stmt.counter))}
    if not slices:
        return [stmt]
    body = rewrite_statements(
        stmt.body, lambda s: [] if isinstance(s, Assign) and s.target in slices else [s]
    )
    last = substitute_body(sum(slices.values(), ()), {stmt.counter: stmt.upper})
    return [replace(stmt, body=body), If(op("le", stmt.lower, stmt.upper), last)]


def sink_last_values(body: Body) -> Body:
    """So that counters end as in the serial loop, with no need to wait for the device."""
    return rewrite_statements(body, _sink_last_values)
