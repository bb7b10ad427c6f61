"""Makes the object for one waiting site: inlines its calls, plans it and generates its code."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kgbuild.codegen.abi import SITE_FORCED
from kgbuild.codegen.launcher import compile_site
from kgbuild.codegen.native import NativeSite
from kgbuild.driver.assembly import assembly_bytes, check_assembles
from kgbuild.driver.completed_site import CompletedSite, Span
from kgbuild.driver.ensemble_table import ensemble_assembly
from kgbuild.driver.generation import kernel_prefix, site_record
from kgbuild.driver.linkage import digest_of, launcher_symbol
from kgbuild.frontend.fortran.calls.completion import Position, complete, locate, root_frame
from kgbuild.frontend.fortran.calls.library import Library, Source
from kgbuild.frontend.fortran.calls.statements import LinkedLowering
from kgbuild.frontend.fortran.calls.waiting import empty_interface
from kgbuild.frontend.fortran.ensembles.host_code import plan_symbol
from kgbuild.frontend.fortran.ensembles.lowering import EnsembleLowering
from kgbuild.frontend.fortran.ensembles.storage import Obstacle
from kgbuild.frontend.fortran.ensembles.survey import Survey, survey
from kgbuild.frontend.fortran.ensembles.uses import Role
from kgbuild.frontend.fortran.host_call import interface_text
from kgbuild.frontend.fortran.text import SyntaxFault
from kgbuild.frontend.fortran.tree import Node, walk
from kgbuild.ir.walk import kernels, loops
from kgbuild.registry.linkage import LinkageRecord, SiteOutcome, WaitingRecord
from kgbuild.report import wording
from kgbuild.report.remarks import Refusal, Verdict
from kgbuild.transform.linked import LinkedPlan, plan_linked

if TYPE_CHECKING:
    from kgbuild.driver.c_linked_site import CJob


def _span(node: Node) -> Span:
    return Span(node.first.file, node.first.line, node.last.line)


def _check_worth(linked: LinkedPlan, head: Node) -> None:
    planned = linked.planned
    body = planned.plan.variants[0].body
    is_serial = (
        head.kind == "do" and head.first.line in planned.obstacles and not planned.is_parallel
    )
    if is_serial or not planned.is_parallel:
        raise wording.why_serial(planned, head.first.line)
    if head.kind != "do" and any(not k.axes and loops(k.body) for k in kernels(body)):
        raise Refusal(
            Verdict.CALL, "it calls a procedure whose loops are better left to themselves"
        )


class _Job:
    def __init__(
        self, record: LinkageRecord, site: WaitingRecord, source: Source, library: Library
    ) -> None:
        self.record, self.site, self.source, self.library = record, site, source, library
        self.position: Position = locate(source, site.statement, site.count)
        self.head = next(node for node in self.position.nodes if node.kind != "directive")
        self.span = _span(self.head)

    def run(self, found: Survey | None) -> CompletedSite:
        head, site, position = self.head, self.site, self.position
        given = (position.scope, root_frame(position.procedure, self.source), self.library)
        lowering = EnsembleLowering(found, *given) if found else LinkedLowering(*given)
        completed = complete(position, lowering)
        if digest_of(completed.interface_text) != site.interface:
            bare = empty_interface(position.nodes, position.scope)
            if digest_of(interface_text(bare.lowered, bare.plan)) == site.interface:
                raise Refusal(Verdict.EXCLUDED, "the settings or a limit keep it on the host")
            raise Refusal(Verdict.CALL, "it was compiled by another version of KernelGen")
        ensemble = lowering.ensemble() if isinstance(lowering, EnsembleLowering) else None
        linked = plan_linked(completed.region, ensemble, head.first.line)
        _check_worth(linked, head)
        plan, procedure = linked.planned.plan, position.procedure.unit.name
        name = kernel_prefix(procedure, head.first.line, site.gate)
        compiled = compile_site(name, plan, completed.signature(plan))
        if site.is_forced:
            compiled = replace(compiled, flags=compiled.flags | SITE_FORCED)
        symbol = launcher_symbol(self.record.name, site.gate)
        native = NativeSite(compiled, symbol, head.first.file, head.first.line, False, site.gate)
        record = site_record(native, plan, procedure, position.nodes[-1].last.line)
        inner = [_span(n) for n in walk(position.nodes) if n.kind == "do" and n is not head]
        return CompletedSite(linked, completed.inlined, native, record, inner)


def link_site(
    record: LinkageRecord,
    site: WaitingRecord,
    sources: Mapping[str, Source],
    definers: Mapping[str, Source],
    work: Path,
    failure: str = "",
) -> SiteOutcome:
    """`failure` is that of an earlier try at an ensemble's kernels."""
    work.mkdir()
    if record.c_source:
        from kgbuild.driver.c_linked_site import CJob  # needs libclang

        c_job = CJob(record, site, sources[record.table], Library(definers))
        return _outcome(c_job, c_job.run, work)
    if site.is_ensemble:  # which has no copies of C's variables for its experiments
        definers = {key: source for key, source in definers.items() if not source.is_c}
    job = _Job(record, site, sources[record.table], Library(definers))
    if not site.is_ensemble:
        return _outcome(job, lambda: job.run(None), work)
    try:
        found = survey(job.position, job.source, job.library)
    except Obstacle as why:
        return SiteOutcome(consulted={}, remarks=(job.span.remark(Verdict.ENSEMBLE, str(why)),))
    function = plan_symbol(launcher_symbol(record.name, site.gate))
    host_object = _assembled(ensemble_assembly(function, found), work / f"{function}.s")
    outcome = _outcome(job, lambda: job.run(found), work, failure)
    first, *others = outcome.remarks
    names = (found.names[Role.STATE], found.names[Role.MERGED] + found.names[Role.DIRECT])
    said = wording.for_ensemble(*names, found.names[Role.BOOKKEEPING])
    first = first.model_copy(update={"message": f"{first.message}; {said}"})
    others += [job.span.remark(Verdict.ENSEMBLE, f"warning: {each}") for each in found.warnings]
    return outcome.model_copy(update={"remarks": (first, *others), "host_object": host_object})


def _assembled(assembly: str, path: Path) -> str:
    path.write_bytes(assembly_bytes(assembly))
    check_assembles(path)
    return base64.b64encode(path.with_suffix(".o").read_bytes()).decode()


def _outcome(
    job: "_Job | CJob",
    run: Callable[[], CompletedSite],
    work: Path,
    failure: str = "",
) -> SiteOutcome:
    record, site, library = job.record, job.site, job.library
    try:
        if failure:
            raise Refusal(Verdict.INTERNAL_ERROR, f"KernelGen failed on it at the link ({failure})")
        completed = run()
        generated = completed.generate(record)
    except (Refusal, SyntaxFault) as error:
        unknown = Refusal(Verdict.UNSUPPORTED_STATEMENT, f"'{error}' was not understood")
        why = error if isinstance(error, Refusal) else unknown
        remark = job.span.remark(why.verdict, wording.not_offloaded(why.reason))
        return SiteOutcome(consulted=library.consulted, remarks=(remark,))
    path = work / f"{launcher_symbol(record.name, site.gate)}.s"
    return SiteOutcome(
        consulted=library.consulted,
        remarks=completed.remarks(job.span),
        site=completed.record.model_copy(update={"inlined": completed.inlined}),
        object=_assembled(generated.assembly, path),
        llvm_ir=generated.llvm_ir,
        launcher_ir=generated.launcher_ir,
        ptx=generated.ptx,
        opencl=generated.opencl,
    )
