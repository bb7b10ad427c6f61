"""Puts statements together into nests that are parallel, or nearly so."""

from dataclasses import replace

from . import array_statements, scalar_statements
from .expressions import condition, small, storable, value
from .loops import free_counters, loop, loop_range
from .scope import Block, Scope, Statement
from .subscripts import element, section
from .values import constant, modulo
from .variables import Variable


def _counter(scope: Scope) -> str:
    free = free_counters(scope)
    own = [name for name in free if name in scope.data.axes]
    return scope.pick(own) if own and scope.chance(0.4) else free[0]


def nest(scope: Scope, budget: int) -> Statement:
    counter = _counter(scope)
    made = loop(scope, loop_range(scope, counter), lambda inner: block(inner, budget))
    if scope.counters and scope.chance(0.08):
        return ([made, scalar_statements.counter_value(scope, counter)],)
    return made


def time_loop(scope: Scope, budget: int) -> Statement:
    """A loop that stays on the host, so that its sites run again with other values."""
    changed = scope.data.argument(scope.pick(("n", "n", "m", "mode", "off", "lo")))
    call = f"call mirror({changed}, {changed.low + changed.high})"
    return ("do step = 1, 2", block(replace(scope, trips=2), budget), call, "end do")


def _branches(scope: Scope, budget: int) -> Statement:
    first, second = block(scope, budget // 2), block(scope, budget // 2)
    if scope.sometimes("jumps", 0.3):
        label = next(scope.supplies.labels)
        near, far = label + 1, f"{label} continue"
        skips = [f"if ({condition(scope)}) goto {label}", f"goto ({near}, {label}), {small(scope)}"]
        skips.append(f"if ({small(scope)}) {near}, {label}, {scope.pick((near, label))}")
        if scope.chance(0.4):
            test = f"if ({condition(scope)}) goto {near}"
            return (test, first, f"goto {label}", f"{near} continue", second, far)
        return (scope.pick(skips), f"{near} continue", first, far)
    if scope.chance(0.2):
        head = f"select case ({modulo(value(scope, 0), 4)})"
        last = scope.pick(("case default", "case (3)"))
        return (head, scope.pick(("case (0)", "case (:1)")), first, last, second, "end select")
    otherwise = ("else", second) if scope.chance(0.5) else ()
    return (f"if ({condition(scope)}) then", first, *otherwise, "end if")


def _construct(scope: Scope, budget: int) -> Statement:
    """Gives names that are in use another meaning."""
    data = scope.data
    temporary, work = scope.pick(data.temporaries), scope.pick(data.work)
    inner = block(replace(scope, fresh=(*scope.fresh, temporary)), budget - 1)
    start = f"{temporary.name} = {small(replace(scope, reads_results=False))}"
    if scope.chance(0.3):
        array = scope.pick([each for each in data.results if each.type == "i4"] or data.work)
        return (
            f"associate ({temporary.name} => {element(scope, array, 0)})",
            inner,
            "end associate",
        )
    declarations = [f"integer :: {temporary.name}"]
    if scope.affords(data.size ** len(work.bounds)) and scope.chance(0.5):
        shape = ", ".join(f"{low}:{high}" for low, high in work.bounds)
        declarations += [f"integer :: {work.name}({shape})", f"{work.name} = 2"]
        inner = block(replace(scope, fresh=(*scope.fresh, temporary, work)), budget - 1)
    return ("block", *declarations, start, inner, "end block")


def _fill(scope: Scope, work: Variable) -> Statement:
    """Writes a work array, mostly over the part that later loops read."""
    free = [name for name in reversed(work.home) if name not in scope.counters]
    if not free:
        guard = f"if ({condition(scope)}) " if scope.dares() else ""
        return (f"{guard}{element(scope, work, scope.daring)} = {storable(scope)}",)
    if scope.chance(0.2):
        return (f"{work.name} = {storable(scope)}",)
    if scope.sometimes("sections", 0.3):
        shaped = array_statements.shaped(scope, len(free))
        return (f"{section(shaped, work, scope.daring)} = {storable(shaped)}",)
    span = loop_range(scope, free[0])
    if scope.chance(0.6) and scope.affords(scope.data.size):
        last = scope.data.argument("m" if free[0] == "j" else "n")
        span = replace(span, first=constant(1), last=last)
    return loop(scope, span, lambda inner: [_fill(inner, work)])


def _definitions(scope: Scope) -> list[Variable]:
    data = scope.data
    found = [each for each in data.temporaries if scope.sometimes("temporaries", 0.35)]
    found += [data.flag] if scope.sometimes("temporaries", 0.15) else []
    found += [data.cursor] if scope.sometimes("cursor", 0.25) else []
    if scope.counters and scope.affords(data.size):
        unswept = [each for each in data.work if not set(each.home) & set(scope.counters)]
        found += [each for each in unswept if scope.sometimes("work arrays", 0.5)]
    return found


def _statement(scope: Scope, budget: int) -> Statement:
    data, depth = scope.data, len(scope.counters)
    has_axis = any(name not in scope.counters for name in data.axes)
    is_roomy = has_axis and scope.affords(data.size ** max(1, data.rank - depth))
    makers = {
        "reductions": (scalar_statements.reduction, 2),
        "searches": (scalar_statements.search, 1.5),
        "scatters": (scalar_statements.scatter, 1.5),
        "inductions": (scalar_statements.induction, 1.5),
        "recurrences": (scalar_statements.recurrence, 2),
        "old loops": (scalar_statements.convergence, 0.5),
        "edges": (scalar_statements.at_an_edge, 2),
        "jumps": (scalar_statements.jump, 1.5 if scope.jumps else 0),
    }
    scale = 1 if depth else 0.1
    weights = {make: w * scale for name, (make, w) in makers.items() if name in scope.features}
    weights[scalar_statements.store] = (2 if has_axis else 5) * scale
    if is_roomy:
        makers = {
            "sections": (array_statements.section_assignment, 3),
            "intrinsics": (array_statements.array_reduction, 1),
            "where": (array_statements.where, 1.5),
            "forall": (array_statements.forall, 1),
            "concurrent": (array_statements.concurrent, 1),
        }
        weights |= {make: w for name, (make, w) in makers.items() if name in scope.features}
    if free_counters(scope) and scope.affords(3):
        weights[lambda scope: nest(scope, budget)] = 14 if has_axis else 0.7 * (budget > 0)
    if budget > 0 and "constructs" in scope.features:
        weights[lambda scope: _construct(scope, budget)] = 4 * scale
    if budget > 0:
        weights[lambda scope: _branches(scope, budget)] = 1.5 * scale + 0.3
    return scope.weighted(weights)(scope)


def block(scope: Scope, budget: int) -> Block:
    """`budget` is about how many statements it may have beyond the first."""
    statements: Block = []
    for variable in _definitions(scope) if scope.counters else ():
        make = _fill if variable.bounds else scalar_statements.define
        statements.append(make(scope, variable))
        scope = replace(scope, fresh=(*scope.fresh, variable))
    extra = min(budget, scope.pick((0, 0, 1, 1, 2) if scope.counters else (0, 0, 0, 1)))
    statements += [_statement(scope, (budget - extra) // (extra + 1)) for _ in range(extra + 1)]
    if scope.dares():
        scope.random.shuffle(statements)
    return statements
