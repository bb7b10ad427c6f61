"""Turns a plan's kernel into device functions, and the launcher statements that run them."""

from dataclasses import dataclass, replace
from itertools import pairwise

from kgbuild.analysis import effects
from kgbuild.analysis.coalescing import by_closeness
from kgbuild.analysis.contractions import contraction
from kgbuild.codegen.abi import BLOCK_THREADS, KERNEL_BYTES, to_word
from kgbuild.codegen.addressing import Addressing, Placement
from kgbuild.codegen.cost import own_cost
from kgbuild.codegen.cpu.function import CpuKernel, cpu_kernel
from kgbuild.codegen.cpu.lowering import CpuBody, CpuLowering
from kgbuild.codegen.cpu.private import PrivateScratch
from kgbuild.codegen.grid import Grid
from kgbuild.codegen.holding import hold_elements
from kgbuild.codegen.lane_sums import LaneSums
from kgbuild.codegen.passes import in_fewer_passes
from kgbuild.codegen.prefetch import (
    in_strips,
    split_loads,
    unroll_tiny_loops,
    with_steps_as_parameters,
)
from kgbuild.codegen.reducing import Reducer
from kgbuild.codegen.shapes import LIGHT_POINT, choose_shape
from kgbuild.codegen.staging import Staging
from kgbuild.codegen.teams import TeamGrid, with_team_size
from kgbuild.codegen.tiles import Tiling
from kgbuild.ir.build import ONE, add, address_of, cast, const, flat_array, fresh, op
from kgbuild.ir.nodes import (
    IS_LEADER,
    TRUE,
    Array,
    Assign,
    Body,
    Call,
    Expr,
    Function,
    If,
    Kernel,
    Space,
    Stmt,
    Store,
    Var,
)
from kgbuild.ir.types import I32, I64
from kgbuild.ir.walk import statements
from kgbuild.report.remarks import Refusal, Verdict

_MOST_PARAMETERS = 4000  # CUDA allows just under 32 KiB of them


def _ends_in_its_only_store(kernel: Kernel) -> bool:
    """Then every load of a point feeds that store, and no compiler can move one after it."""
    stores = [stmt for stmt in statements(kernel.body) if isinstance(stmt, Store)]
    return not kernel.reductions and len(stores) == 1 and stores[0] is kernel.body[-1]


@dataclass(frozen=True)
class LaunchContext:
    """What the launcher has at hand."""

    run: Var
    kernel_table: Array
    addressing: Addressing
    handles: dict[Array, Expr]  # of the flat buffers
    aliased: frozenset[Array]
    results: Placement  # only meaningful where a kernel has reductions
    results_range: Expr  # the address of its `kg_range`
    private_scratch: PrivateScratch
    may_fuse: bool
    has_short_offsets: bool


class KernelBuilder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.functions: list[Function] = []
        self.cpu_kernels: list[CpuKernel] = []

    def lower(self, kernel: Kernel, context: LaunchContext) -> Body:
        strides, kernel = with_steps_as_parameters(kernel)
        axes = {axis.counter: axis for axis in kernel.axes}
        order = [axes[counter] for counter in by_closeness(axes, kernel.body)]
        reducing = bool(kernel.reductions and axes)
        grid: Grid
        parts: tuple[Body, Body]
        if kernel.team:
            grid = TeamGrid(order, reducing)
            parts = ((), with_team_size(kernel.body, kernel.threads))
        else:
            unrolled = unroll_tiny_loops(kernel.body)
            grid = Grid(
                order,
                reducing,
                choose_shape(replace(kernel, body=unrolled), order, context.addressing),
            )
            results = frozenset(v for each in kernel.reductions for v in each.variables)
            joined = in_fewer_passes(unrolled, results, context.aliased)
            stripped = in_strips(joined, context.aliased)
            if own_cost(unrolled) > LIGHT_POINT:  # compilers order lighter loads well enough
                stripped = hold_elements(stripped, context.aliased)
            parts = split_loads(stripped, context.aliased)
        sizes = grid.launch_sizes()
        if kernel.threads != BLOCK_THREADS:
            grid.use_blocks_of(kernel.threads)
            sizes[2] = add(sizes[2], kernel.threads << 32)  # as `KG_THREADS_IN` reads it
        reducer = Reducer(kernel.reductions, context.results.buffer, context.results.origin)
        loads, point = map(context.addressing.flatten, parts)
        if reducing:
            counts, row = IS_LEADER if kernel.team else TRUE, add(grid.block_number(), 1)
            setup, point = reducer.around_point(point, grid.serial_order(kernel.axes), counts)
            finish = (
                (If(counts, reducer.save_state(row)),) if kernel.team else reducer.finish_block(row)
            )
            body = setup + grid.over_points(loads, point) + finish
        else:
            save = reducer.save_variables()
            body = grid.over_points(
                loads, point + ((If(IS_LEADER, save),) if kernel.team else save)
            )
        shared = () if _ends_in_its_only_store(kernel) else context.aliased
        if kernel.team:  # a compiler may move accesses to an exclusive array across a barrier
            shared = context.aliased.union(effects.stored(kernel.body))
        aliased = frozenset(context.addressing.place(array).buffer for array in shared)
        cpu = CpuLowering(kernel, grid, reducer, context.addressing, context.private_scratch)
        shaping = grid.shaping()
        steps = grid.shape() + grid.over_launches(
            self._launch(body, cpu.points(context.aliased), sizes, context, aliased, shaping)
        )
        if tiled := contraction(kernel):
            tiling = Tiling(tiled, grid, context.may_fuse)
            steps = self._or_on_devices(tiling, context, aliased, steps)
        elif staging := kernel.threads == BLOCK_THREADS and Staging.of(
            kernel, grid, context.aliased, context.addressing
        ):
            handed_on = (context.addressing.place(array).buffer for array in staging.shared)
            steps = self._or_on_devices(staging, context, aliased.union(handed_on), steps)
        if reducing:
            count = fresh("blocks", I64)
            second = self._launch(
                reducer.across_blocks(count), cpu.across_rows(), [ONE] * 3, context
            )
            steps += (Assign(count, grid.block_count()), *second)
        if kernel.reductions:
            words = len(reducer.state)
            copy = flat_array("results", I64, Space.THREAD, words)
            fetch = Call(
                "kg_read_scratch", (context.run, context.results_range, copy, const(8 * words))
            )
            steps += (fetch, *reducer.deliver(copy))
        measure, has_points = grid.measure()
        return (*strides, *measure, If(has_points, steps))

    def lower_together(self, sums: LaneSums, apart: Body, context: LaunchContext) -> Body:
        # A compiler may move accesses to an exclusive array across the barrier.
        rewritten = set(effects.stored(sums.second.body)) & set(effects.touched(sums.first.body))
        shared = context.aliased | rewritten
        aliased = frozenset(context.addressing.place(array).buffer for array in shared)
        return sums.measure() + self._or_on_devices(sums, context, aliased, apart)

    def _or_on_devices(
        self,
        form: Tiling | Staging | LaneSums,
        context: LaunchContext,
        aliased: frozenset[Array],
        steps: Body,
    ) -> Body:
        """Runs the kernel in a form with block memory where that pays, and else the usual steps."""
        on_cpu, body = fresh("on_cpu", I64), context.addressing.flatten(form.body())
        launch = self._launch(body, CpuBody(()), form.launch_sizes(), context, aliased)
        pays = op("and", form.pays(), op("eq", on_cpu, 0))
        return Call("kg_run_is_on_cpu", (context.run,), on_cpu), If(pays, launch, steps)

    def _launch(
        self,
        body: Body,
        cpu_body: CpuBody,
        sizes: list[Expr],
        context: LaunchContext,
        aliased: frozenset[Array] = frozenset(),
        shaping: dict[Var, str] | None = None,
    ) -> Body:
        buffers = [a for a in effects.touched(body) if a.space in (Space.PROGRAM, Space.SCRATCH)]
        handles = [context.handles[buffer] for buffer in buffers]
        buffers.sort(key=lambda buffer: handles.index(context.handles[buffer]))
        repeated = frozenset(
            b for a, b in pairwise(buffers) if context.handles[a] == context.handles[b]
        )
        scalars = sorted(effects.live_before(body), key=lambda v: (-v.type.size, v.name))
        if len(buffers) + len(scalars) > _MOST_PARAMETERS:
            raise Refusal(Verdict.TOO_COMPLEX, "it uses more variables than a kernel can be given")
        # OpenCL has no one-bit parameters, so everything narrow travels in 32 bits.
        wide = {v: fresh(v.name, I32) for v in scalars if v.type.size < 4}
        unpack = tuple(Assign(v, cast(carrier, v.type)) for v, carrier in wide.items())
        parameters: tuple[Var | Array, ...] = (*buffers, *(wide.get(v, v) for v in scalars))
        number = len(self.functions)
        name = f"{self.name}_{number}"
        letters = tuple((shaping or {}).items())
        is_short = context.has_short_offsets
        self.functions.append(
            Function(name, parameters, unpack + body, aliased, repeated, letters, is_short)
        )
        self.cpu_kernels.append(cpu_kernel(name, cpu_body, [*buffers, *scalars]))
        words = [
            context.handles[item] if isinstance(item, Array) else to_word(item)
            for item in self.cpu_kernels[-1].slots
        ]
        slots = flat_array("arguments", I64, Space.THREAD, len(words))
        fill: list[Stmt] = [Store(slots, (const(n),), word) for n, word in enumerate(words)]
        entry = add(address_of(context.kernel_table), number * KERNEL_BYTES)
        return (*fill, Call("kg_launch", (context.run, entry, *sizes, slots)))
