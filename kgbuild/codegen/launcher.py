"""Builds a site's launcher: it checks the arguments, asks the runtime, and queues the kernels."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

from kgbuild.analysis.accesses import Access, by_array, collect
from kgbuild.analysis.effects import read
from kgbuild.codegen.abi import (
    MOST_HOISTED_ARRAYS,
    RANGE_DISPOSABLE,
    RANGE_OPEN_END,
    RUN_COMPARED,
    RUN_DONE,
    SHORT_OFFSET_BYTES,
    SITE_CHECKS_FLOATS,
    SITE_ENSEMBLE,
    SITE_FOR_DEVICES,
    RangeField,
    Refused,
    to_word,
)
from kgbuild.codegen.addressing import Addressing, offset_from_first
from kgbuild.codegen.arguments import DONE, Arguments
from kgbuild.codegen.comparing import Describer, VariableRow
from kgbuild.codegen.cost import of_experiments, variant_cost
from kgbuild.codegen.cpu.function import CpuKernel
from kgbuild.codegen.cpu.private import private_scratch
from kgbuild.codegen.kernels import KernelBuilder, LaunchContext
from kgbuild.codegen.lane_sums import LaneSums
from kgbuild.codegen.logging import LogWriter
from kgbuild.codegen.pooling import ScratchPool
from kgbuild.codegen.ranges import FilledTable, RangeTable
from kgbuild.codegen.reducing import result_words
from kgbuild.codegen.sharing import with_strides
from kgbuild.ir.build import (
    ONE,
    ZERO,
    add,
    any_of,
    combine,
    const,
    flat_array,
    fresh,
    mul,
    op,
    sub,
    trip_count,
)
from kgbuild.ir.events import Print
from kgbuild.ir.nodes import (
    FALSE,
    ON_CPU,
    Array,
    Assign,
    Block,
    Body,
    Break,
    Call,
    Expr,
    Function,
    If,
    Kernel,
    Load,
    Space,
    Stmt,
    Store,
    Var,
)
from kgbuild.ir.site import Plan, Signature, Variant
from kgbuild.ir.types import I64
from kgbuild.ir.verify import verify
from kgbuild.ir.walk import kernels, map_bodies, variables

_NARROW_TEAMS, _LONG_TEAM_RUN = 32, 200_000.0  # iterations, and operations on one thread


@dataclass(frozen=True)
class CompiledSite:
    """The launcher's first two parameters are the addresses of its `kg_site` and `kg_kernel`s."""

    launcher: Function
    kernels: tuple[Function, ...]
    flags: int = 0
    variables: tuple[VariableRow, ...] = ()
    cpu_kernels: tuple[CpuKernel, ...] = ()
    prints: tuple[Print, ...] = ()
    constants: tuple[tuple[str, bytes], ...] = ()


class _Builder:
    def __init__(self, name: str, plan: Plan, describer: Describer) -> None:
        self.plan, self.describer = plan, describer
        self.known = plan.inputs.union([ON_CPU], (variable for variable, _ in plan.preloads))
        self.kernels = KernelBuilder(name)
        self.arguments = Arguments()
        self.log = plan.log.array if plan.log else None

    def identity(self, array: Array, families: list[str | None]) -> tuple[Expr, ...]:
        if families.count(array.family) > 1 and array.family:
            return (const(-1 - families.index(array.family)),)
        number = dict(self.plan.alias_classes).get(array)
        if number is None:
            return ()
        origin = mul(offset_from_first(array, (ZERO,) * len(array.dims)), array.type.size)
        origin = add(self.arguments.first_elements[array], origin)
        return (const(number + 1), origin, *(dim.stride for dim in array.dims))

    def is_disposable(self, accesses: list[Access]) -> bool:
        is_unread = all(access.is_store and not access.combine for access in accesses)
        return bool(self.plan.log and self.plan.log.is_for_stops_only and is_unread)

    def is_narrow(self, body: Body, span: Expr) -> Expr:
        """A few teams would leave the device idle, where the sites inside them would fill it."""
        teams = [kernel for kernel in body if isinstance(kernel, Kernel) and kernel.team]
        ends = ((axis.lower, axis.upper) for kernel in teams[:1] for axis in kernel.axes)
        points = combine("mul", (trip_count(*pair) for pair in ends), ONE)
        if not teams or self.plan.batch or not variables(points) <= self.known:
            return FALSE
        return op("and", op("lt", points, _NARROW_TEAMS), op("gt", span, _LONG_TEAM_RUN))

    def run_variant(self, variant: Variant) -> Body:
        body, table = variant.body, RangeTable(self.known)
        for address, size, written in self.arguments.scalars_in_memory:
            table.add_scalar(address, size, written)
        first_array = len(table.rows)
        accesses = by_array(collect(body))
        program = [array for array in accesses if array.space is Space.PROGRAM]
        plain = by_array(collect(variant.serial))
        for array in program:
            identity = self.identity(array, [each.family for each in program])
            flags = RANGE_DISPOSABLE * self.is_disposable(accesses[array])
            address = self.arguments.first_elements[array]
            table.add_array(array, address, plain.get(array, accesses[array]), identity, flags)
        logs = [array for array in accesses if array is self.log]
        for log in logs:
            table.add_log(log)
        pool = ScratchPool([a for a in accesses if a.space is Space.SCRATCH and a is not self.log])
        scratch = list(pool.buffers)
        words = max((result_words(kernel) for kernel in kernels(body)), default=0)
        scratch += [flat_array("results", I64, Space.SCRATCH, words)] if words else []
        for array in scratch:
            table.add_scratch(array)
        ranges = FilledTable(table.rows)
        rows = {array: row for row, array in enumerate(program + logs + scratch, start=first_array)}
        copied = [rows[a] for a in program if self.plan.batch and a in self.plan.batch.copied]
        run, ended = fresh("run", I64), fresh("ended", I64)
        cost = flat_array("cost", I64, Space.THREAD, 4)
        work = variant_cost(variant, self.known)
        work = of_experiments(work, self.plan.batch.is_open_ended) if self.plan.batch else work
        estimates = (op("max", Load(self.arguments.words, (ONE,)), 0), *work.parts)
        # A batch too large for such offsets could not be made smaller, and an open end not checked.
        is_open = self.plan.batch or any(row.flags & RANGE_OPEN_END for row in table.rows)
        has_short_offsets = len(accesses) > MOST_HOISTED_ARRAYS and not is_open
        queue = self.queue_kernels(body, run, ranges, rows, pool, has_short_offsets)
        size_check: Body = ()
        finish: Body = (Call("kg_site_end", (run,), ended),)
        if has_short_offsets:
            refusal = self.arguments.refusal(Refused.SHAPE)
            if_too_large = partial(ranges.on_reaching_beyond, SHORT_OFFSET_BYTES, first_array)
            size_check = if_too_large(False, refusal)
            queue = if_too_large(True, finish + refusal) + queue
        return (
            *pool.code,
            *table.code,
            self.arguments.refuse_if(any_of(table.out_of_bounds)),
            self.arguments.refuse_if(self.is_narrow(body, work.span), Refused.NARROW),
            *ranges.fill(),
            *size_check,
            *ranges.on_overlap(self.arguments.refusal(Refused.OVERLAP), copied),
            *(Store(cost, (const(n),), to_word(value)) for n, value in enumerate(estimates)),
            Call(
                "kg_site_begin",
                (self.arguments.site, ranges.address(first_array), const(len(rows)), cost),
                run,
            ),
            If(op("eq", run, 0), (Break(DONE),)),
            *queue,
            *finish,
            If(
                op("eq", ended, RUN_DONE),
                (*self.arguments.deliveries, Store(self.arguments.words, (ZERO,), ONE)),
            ),
            If(
                op("eq", ended, RUN_COMPARED),
                self.describer.describe(
                    table, self.arguments.first_elements, self.arguments.scalar_addresses
                ),
            ),
            Break(DONE),
        )

    def queue_kernels(
        self,
        body: Body,
        run: Var,
        ranges: FilledTable,
        rows: dict[Array, int],
        pool: ScratchPool,
        has_short_offsets: bool,
    ) -> Body:
        addressing = Addressing()
        setup: list[Stmt] = []
        handles: dict[Array, Expr] = {}
        for array in (*rows, *pool.places):
            home, start = pool.places.get(array, (array, ZERO))
            row = rows[home]
            placement = addressing.place(array)
            handles[placement.buffer] = ranges.field(const(row), RangeField.BUFFER)
            first = add(ranges.field(const(row), RangeField.OFFSET), start)
            if array.space is Space.PROGRAM:
                first = add(
                    first, sub(self.arguments.first_elements[array], ranges.rows[row].begin)
                )
            origin = offset_from_first(array, (ZERO,) * len(array.dims))
            assert isinstance(placement.origin, Var)
            setup.append(Assign(placement.origin, add(op("div", first, array.type.size), origin)))
        setup += [Assign(variable, stride) for stride, variable in addressing.strides.items()]
        if ON_CPU in read(body):
            answer = fresh("on_cpu", I64)
            setup += [Call("kg_run_is_on_cpu", (run,), answer), Assign(ON_CPU, op("ne", answer, 0))]
        results = next(reversed(rows), None)
        context = LaunchContext(
            run=run,
            kernel_table=self.arguments.kernel_table,
            addressing=addressing,
            handles=handles,
            aliased=frozenset(array for array, _ in self.plan.alias_classes if array in rows),
            results=addressing.place(results or flat_array("results", I64, Space.SCRATCH)),
            results_range=ranges.address(len(ranges.rows) - 1),
            private_scratch=private_scratch(body, self.known),
            may_fuse=self.plan.may_fuse,
            has_short_offsets=has_short_offsets,
        )

        log_writer = self.log and LogWriter(self.log, body)

        def lower(stmt: Stmt) -> Body:
            if not isinstance(stmt, Kernel):
                return (map_bodies(stmt, lower_all),)
            kernel = log_writer.kernel(stmt) if log_writer else stmt
            return self.kernels.lower(with_strides(kernel), context)

        def lower_all(steps: Body) -> Body:
            result: list[Body] = []
            for before, step in zip((None, *steps), steps, strict=False):
                result.append(lower(step))
                sums = before and not self.log and LaneSums.of(before, step)
                if sums:
                    apart = result[-2] + result[-1]
                    result[-2:] = [self.kernels.lower_together(sums, apart, context)]
            return tuple(chain.from_iterable(result))

        return (*setup, *lower_all(body))


def compile_site(name: str, plan: Plan, signature: Signature) -> CompiledSite:
    describer = Describer(plan, signature.comparison)
    builder = _Builder(name, plan, describer)
    arguments = builder.arguments
    body = (
        *arguments.receive(signature, plan),
        *([Call("kg_ensemble_offer", (arguments.site, plan.batch.size))] if plan.batch else []),
        *(If(variant.condition, builder.run_variant(variant)) for variant in plan.variants),
        *arguments.refusal(Refused.DEPENDENCE),
    )
    launcher = Function(name, tuple(arguments.parameters), (Block(DONE, body),))
    for function in (launcher, *builder.kernels.functions):
        verify(function.body)
    for kernel in builder.kernels.cpu_kernels:
        verify(kernel.code.body)
    return CompiledSite(
        launcher,
        tuple(builder.kernels.functions),
        describer.site_flags
        | SITE_CHECKS_FLOATS * plan.checks_floats
        | SITE_FOR_DEVICES * plan.is_for_devices
        | SITE_ENSEMBLE * bool(plan.batch),
        describer.rows(),
        tuple(builder.kernels.cpu_kernels),
        plan.log.prints if plan.log else (),
        signature.reach.constants,
    )
