"""Takes one Fortran source through the front end, the planner and code generation."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kgbuild.codegen.abi import (
    CALLED_BY_HOST,
    SITE_FOR_DEVICES,
    SITE_FORCED,
    SITE_JOINED,
    SITE_MEMBER,
)
from kgbuild.driver.linkage import Packed, default_launchers, digest_of, launcher_symbol
from kgbuild.driver.requirements import check_required
from kgbuild.driver.settings import debugging
from kgbuild.frontend.fortran.choices import Choices, Chosen
from kgbuild.frontend.fortran.ensembles import host_code
from kgbuild.frontend.fortran.ensembles.marks import check_all_taken, with_marks
from kgbuild.frontend.fortran.host_automatics import place_automatics
from kgbuild.frontend.fortran.host_call import (
    GATE_SYMBOL,
    HostCall,
    gate_module,
    host_call,
    interface_text,
)
from kgbuild.frontend.fortran.host_source import HostSource
from kgbuild.frontend.fortran.host_twins import Gate, Twins
from kgbuild.frontend.fortran.lines import read_lines
from kgbuild.frontend.fortran.options import Automatics, FortranOptions
from kgbuild.frontend.fortran.packing import find_packed_calls, in_source_terms, with_packing
from kgbuild.frontend.fortran.procedures import Procedure, procedures_of
from kgbuild.frontend.fortran.reader import Statement, read_statements
from kgbuild.frontend.fortran.rewrite import Editor
from kgbuild.frontend.fortran.sites import Selection, Site, select_sites
from kgbuild.frontend.fortran.succession import has_only_own_scalars
from kgbuild.frontend.fortran.text import SyntaxFault
from kgbuild.frontend.fortran.tree import parse_units
from kgbuild.ir.site import Planned, Region
from kgbuild.registry.linkage import WaitingRecord
from kgbuild.registry.unit import SiteRecord
from kgbuild.report.remarks import EnsembleError, Refusal, Remark, Verdict
from kgbuild.report.wording import for_member, not_offloaded

if TYPE_CHECKING:
    from kgbuild.codegen.native import NativeSite
    from kgbuild.frontend.fortran.joins import Join

# Host code calls these only when the runtime asks, so there need not be one.
OPTIONAL_CALLS = "".join(f"\t.weak {name}\n\t.hidden {name}\n" for name in CALLED_BY_HOST)
_NO_CHOICES = Choices()


@dataclass(frozen=True)
class PortRequest:
    text: bytes  # valid Fortran, after any preprocessing; line markers are honoured
    path: str  # as the compiler was given it
    options: FortranOptions
    targets: frozenset[str]  # of "cpu", "cuda" and "opencl"
    libdevice: Path | None  # needed for "cuda"
    excluded_procedures: frozenset[str] = frozenset()  # in lower case
    choices: Choices = _NO_CHOICES
    cuda_architectures: frozenset[str] = frozenset()
    automatics: Automatics = Automatics.UNMOVABLE


@dataclass(frozen=True)
class PortedUnit:
    remarks: tuple[Remark, ...]
    packed: Packed | None = None  # for the link step
    found_loops: frozenset[str] | None = None  # among the names in the choices; None: not read
    not_to_inline: tuple[str, ...] = ()  # procedures
    unmet: tuple[str, ...] = ()  # errors, for required loops
    ran_out_of_time: bool = False
    # The rest is empty where there is no site.
    sites: tuple[SiteRecord, ...] = ()
    waiting: tuple[WaitingRecord, ...] = ()
    host_source: bytes = b""  # to compile with -fpreprocessed; INCLUDE lines are expanded
    keeps_stack_arrays: bool = False  # as no large automatic array is left to that flag
    assembly: str = ""  # to append to the host source's: launchers, tables, PTX and OpenCL C
    # The host source defines this symbol; the driver makes it local to the object.
    gate_symbol: str = ""
    llvm_ir: str = ""
    launcher_ir: str = ""
    ptx: str = ""
    opencl: str = ""


def contained(error: Exception) -> Refusal:
    """One loop's trouble, even a fault of ours, costs that loop only."""
    if isinstance(error, Refusal):
        return error
    if debugging():
        raise error
    return Refusal(
        Verdict.INTERNAL_ERROR, f"KernelGen failed on it ({type(error).__name__}: {error})"
    )


def _plan(region: Region, launcher_loops: bool) -> Planned:
    from kgbuild.transform.planner import plan_region

    return plan_region(region, launcher_loops)


def port_source(request: PortRequest) -> PortedUnit:
    try:
        return _port_source(request)
    except EnsembleError as error:
        return PortedUnit((Remark(error.file, error.line, Verdict.ENSEMBLE, error.problem),))


def _port_source(request: PortRequest) -> PortedUnit:
    options = request.options
    try:
        lines = list(read_lines(request.text, request.path, options))
        statements = read_statements(lines, options)
        if any(statement.text.startswith("$acc") for statement in statements):
            raise Refusal(Verdict.DIRECTIVE, "the file is compiled with its OpenACC directives")
        units = parse_units(statements)
        if calls := find_packed_calls(units, options, request.excluded_procedures, contained):
            text = with_packing(calls, Editor(lines, statements, options), request.path)
            lines = list(read_lines(text, request.path, options))
            statements = read_statements(lines, options)
            units = parse_units(statements)
        if (
            marked := with_marks(statements, request.choices.ensembles, request.path)
        ) != statements:
            statements, units = marked, parse_units(marked)
    except (Refusal, SyntaxFault) as error:
        unknown = Refusal(
            Verdict.UNSUPPORTED_STATEMENT, f"its structure was not understood at {error}"
        )
        refusal = error if isinstance(error, Refusal) else unknown
        return PortedUnit(
            (Remark(request.path, 1, refusal.verdict, not_offloaded(refusal.reason)),)
        )
    procedures = procedures_of(units, options)
    chosen = Chosen(request.choices, request.excluded_procedures, procedures, request.path)
    selection = select_sites(procedures, _plan, chosen, contained)
    selection.remarks = {n: in_source_terms(r, calls) for n, r in selection.remarks.items()}
    check_all_taken(statements, [s.head.first for s in selection.sites if s.is_ensemble], options)
    packed = Packed.of(statements, procedures, options) if options.is_linkable else None
    unit, gates = PortedUnit(selection.in_order(), packed), {}
    if selection.sites and request.targets:
        editor = Editor(lines, statements, options)
        porter = _Porter(request, selection, chosen, editor, statements, packed)
        unit = porter.run(procedures)
        gates = {site: gate for site, gate in porter.gates.items() if site not in porter.joins}
    unmet, for_link = check_required(chosen.required, gates, selection.remarks)
    return replace(
        unit,
        packed=packed and packed.requiring(for_link),
        found_loops=frozenset(chosen.found_names),
        not_to_inline=chosen.not_to_inline(),
        unmet=unmet,
        ran_out_of_time=chosen.ran_out_of_time,
    )


class _Porter:
    def __init__(
        self,
        request: PortRequest,
        selection: Selection,
        chosen: Chosen,
        editor: Editor,
        statements: list[Statement],
        packed: Packed | None,
    ) -> None:
        self.request, self.selection, self.editor, self.packed = request, selection, editor, packed
        self.chosen = chosen
        self.numbers = {statement: number for number, statement in enumerate(statements)}
        self.source, self.twins = HostSource(editor), Twins(editor, statements)
        self.gates: dict[Site, int] = {}
        self.natives: dict[Site, NativeSite] = {}
        self.joins: dict[Site, Join] = {}
        self.joined: dict[Site, Site] = {}  # by member, once it is compiled
        self.records: list[SiteRecord] = []
        self.waiting: list[WaitingRecord] = []
        self.drivers = ""  # assembly for the ensembles

    def is_forced(self, site: Site) -> bool:
        return self.chosen.forces([site.hoisted.owner] if site.hoisted else site.lowered.nodes)

    def flags(self, site: Site) -> int:
        join = self.joins.get(site)
        return (
            SITE_FORCED * self.is_forced(site)
            | SITE_MEMBER * (site in self.joined)
            | (SITE_JOINED | SITE_FOR_DEVICES * join.is_for_devices if join else 0)
        )

    def followed_by(self, site: Site) -> list[Site]:
        """The sites that may have run just before it, and left their results on the device."""
        previous = self.selection.predecessors.get(site)
        if previous is None or previous not in self.natives:
            return []
        joined = self.joined.get(previous)
        if joined and joined is not self.joined.get(site) and has_only_own_scalars(joined.lowered):
            return [previous, joined]
        return [previous]

    def note_members(self, site: Site, join: "Join") -> None:
        remarks = self.selection.remarks
        lines = dict.fromkeys(member.head.first.line for member in join.members)
        for member in join.members:
            self.joined[member], remark = site, remarks[member.head]
            others = [line for line in lines if line != remark.line]
            note = for_member(others, [array.name for array in join.unstored])
            remarks[member.head] = replace(remark, message=remark.message + note)

    def add_compiled(self, site: Site, gate: int, skip_label: int) -> HostCall:
        from kgbuild.codegen.launcher import compile_site
        from kgbuild.codegen.native import NativeSite
        from kgbuild.driver.generation import kernel_prefix, site_record

        head, plan, symbol = site.head.first, site.planned.plan, f"kgq_site{gate}"
        followed = self.followed_by(site)
        follows = [self.gates[each] for each in followed]
        call = host_call(site.lowered, plan, gate, symbol, skip_label, follows)
        compiled = compile_site(
            kernel_prefix(site.procedure, head.line, gate), plan, call.signature
        )
        compiled = replace(compiled, flags=compiled.flags | self.flags(site))
        is_serial = not site.planned.is_parallel
        native = self.natives[site] = NativeSite(
            compiled, symbol, head.file, head.line, is_serial, gate
        )
        for each in followed:
            self.natives[each] = replace(self.natives[each], is_followed=True)
        if site in self.joins:
            self.note_members(site, self.joins[site])
        self.records.append(
            site_record(native, plan, site.procedure, site.lowered.nodes[-1].last.line)
        )
        return call

    def add_waiting(self, site: Site, gate: int, skip_label: int) -> HostCall:
        assert self.packed
        lowered, plan = site.lowered, site.planned.plan
        symbol = launcher_symbol(self.packed.record.name, gate)
        call = host_call(lowered, plan, gate, symbol, skip_label)
        record = WaitingRecord(
            gate=gate,
            statement=self.numbers[lowered.nodes[0].first],
            count=len(lowered.nodes),
            inside=self.gates.get(site.inside) if site.inside else None,
            interface=digest_of(interface_text(lowered, plan)),
            is_forced=self.is_forced(site),
            is_ensemble=site.is_ensemble,
        )
        self.waiting.append(record)
        return call

    def add_ensemble(
        self, site: Site, call: HostCall, skip_label: int, procedures: list[Procedure]
    ) -> None:
        assert self.packed
        scope, symbol = (
            site.lowered.scope,
            launcher_symbol(self.packed.record.name, self.gates[site]),
        )
        owner = next(each for each in procedures if each.scope is scope.procedure)
        driver = host_code.drive(site.head, owner, scope, self.source, symbol)
        check = [*driver.after_loop, *call.check]
        self.source.add(site, [*driver.before, *call.lines], skip_label, check, driver.at_end)
        self.drivers += driver.assembly

    def run(self, procedures: list[Procedure]) -> PortedUnit:
        selection, request = self.selection, self.request
        sizes: dict[Site, str | None] = {}
        # An ensemble's state is found by name.
        has_ensemble = any(site.is_ensemble for site in selection.sites)
        keeps_stack_arrays = not has_ensemble and place_automatics(
            procedures,
            {site.lowered.scope.procedure for site in selection.sites},
            request.automatics,
            self.editor,
        )
        if selection.sites[1:]:
            from kgbuild.frontend.fortran.joins import join_neighbours

            self.joins = join_neighbours(selection, procedures, _plan, self.chosen, contained)
        if selection.unsaved:
            self.source.save(*selection.unsaved)
        for site in selection.sites:
            add = self.add_waiting if site.is_waiting else self.add_compiled
            skip_label = self.editor.new_label()
            try:
                call = add(site, len(self.gates), skip_label)
            except Exception as error:
                if site.is_ensemble:
                    raise
                refusal = contained(error)
                if site not in self.joins:
                    selection.withdraw(site, refusal)
                continue
            self.gates[site] = len(self.gates)
            if site.is_ensemble:
                self.add_ensemble(site, call, skip_label, procedures)
            else:
                self.source.add(site, call.lines, skip_label, call.check)
            sizes[site] = call.size
        count = len(self.gates)
        sized = {site: Gate(count + self.gates[site], size) for site, size in sizes.items()}
        for procedure in procedures:
            self.twins.add(procedure, sized, keeps_stack_arrays)
        unit = PortedUnit(selection.in_order(), self.packed)
        if not self.gates:
            return unit
        modules = gate_module(count) + host_code.MODULE * bool(self.drivers)
        name = self.packed.record.name if self.packed else ""
        unit = replace(
            unit,
            waiting=tuple(self.waiting),
            host_source=self.editor.render(request.path, modules),
            keeps_stack_arrays=keeps_stack_arrays,
            assembly=OPTIONAL_CALLS
            + default_launchers(name, self.waiting, GATE_SYMBOL)
            + self.drivers,
            gate_symbol=GATE_SYMBOL,
        )
        if not self.natives:
            return unit
        from kgbuild.driver.generation import generate

        code = generate(
            [replace(each, to_twin_gate=count) for each in self.natives.values()],
            GATE_SYMBOL,
            request.targets,
            request.libdevice,
            request.cuda_architectures,
        )
        texts = {**asdict(code), "assembly": unit.assembly + code.assembly}
        return replace(unit, sites=tuple(self.records), **texts)
