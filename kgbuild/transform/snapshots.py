"""Gives an array assignment a temporary where its two sides overlap."""

from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.analysis.accesses import axis_of
from kgbuild.analysis.dependence import Context, LoopDependences
from kgbuild.ir.build import fresh, scratch_array, source_name
from kgbuild.ir.nodes import TRUE, Array, Body, Expr, For, Load, Stmt, Store
from kgbuild.ir.walk import loops, map_bodies, rewrite_statements, statements, substitute_body
from kgbuild.report.remarks import Refusal, Verdict
from kgbuild.transform.simplify import remove_dead_code


def _with_temporary(nest: For, store: Store) -> tuple[Body, Array]:
    around = [loop for loop in loops((nest,)) if store.array in effects.stored(loop.body)]
    point = tuple(loop.counter for loop in around)
    temporary = scratch_array(store.array.name, store.array.type, len(point))

    def with_store(new: Store) -> Body:
        changed = rewrite_statements((nest,), lambda s: [new if isinstance(s, Store) else s])
        return remove_dead_code(changed, frozenset())

    compute = with_store(Store(temporary, point, store.value, store.line))
    copy = with_store(replace(store, value=Load(temporary, point)))
    if store.array in effects.loaded(copy):
        reason = f"'{source_name(store.array.name)}' chooses its own elements at line {store.line}"
        raise Refusal(Verdict.ARRAY_DEPENDENCE, reason)
    counters = {loop.counter: fresh(loop.counter.name, loop.counter.type) for loop in loops(copy)}
    copy = rewrite_statements(
        substitute_body(copy, counters),
        lambda s: [replace(s, counter=counters[s.counter]) if isinstance(s, For) else s],
    )
    return compute + copy, temporary


def _resolve(body: Body, context: Context, conditions: list[Expr], made: list[Array]) -> Body:
    result: list[Stmt] = []
    for stmt in body:
        if not isinstance(stmt, For):
            result.append(map_bodies(stmt, lambda b: _resolve(b, context, conditions, made)))
        elif not stmt.simultaneous:
            inside: list[Array] = []
            inner = _resolve(stmt.body, context.inside(axis_of(stmt)), conditions, inside)
            result.append(replace(stmt, body=inner, private=(*stmt.private, *inside)))
        else:
            nest = replace(stmt, simultaneous=False)
            (store,) = (each for each in statements(stmt.body) if isinstance(each, Store))
            proof: Expr | None = TRUE
            if store.array in effects.loaded(stmt.body):
                proof = LoopDependences(stmt, context).reads_no_stored_element(store.array)
            if proof is None:
                copies, temporary = _with_temporary(nest, store)
                result += copies
                made.append(temporary)
            else:
                conditions.append(proof)
                result.append(nest)
    return tuple(result)


def resolve_overlaps(body: Body, context: Context, conditions: list[Expr]) -> Body:
    return _resolve(body, context, conditions, [])
