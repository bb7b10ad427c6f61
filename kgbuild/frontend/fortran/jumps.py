"""Finds the structure in GOTOs: a jump forward leaves a block, and a jump back makes a loop."""

from collections.abc import Callable
from dataclasses import dataclass

from kgbuild.frontend.fortran.keywords import jump_targets
from kgbuild.frontend.fortran.tree import Node, jumps, walk
from kgbuild.frontend.fortran.values import Emitter
from kgbuild.ir.build import fresh_name
from kgbuild.ir.nodes import Block, Break, Repeat, Stmt

Targets = dict[int, str]  # for each label that can be reached, the block to leave


def backward_span(nodes: list[Node], start: int) -> int | None:
    """The end of the loop that jumps back to `nodes[start]` make, with any that overlap it."""

    def last_jump_to(position: int) -> int | None:
        label = nodes[position].first.label
        later = range(len(nodes) - 1, position - 1, -1) if label is not None else ()
        return next((at + 1 for at in later if label in jumps([nodes[at]])), None)

    end, position = last_jump_to(start), start + 1
    while end is not None and position < end:
        end = max(end, last_jump_to(position) or 0)
        position += 1
    return end


def jumps_to_terminal(loop: Node) -> list[Node]:
    """Jumps that mean this loop's next iteration, though an inner loop ends at the same label."""
    label = loop.terminal_label
    if loop.body[-1].terminal_label != label:
        return []
    return [node for node in walk(loop.body[:-1]) if label in jump_targets(node.kind, node.text)]


def labels_after(node: Node) -> list[int]:
    """A jump to END IF and the like goes on after the construct."""
    is_construct = node.kind in ("if", "select", "block", "associate")
    return [node.last.label] if is_construct and node.last.label is not None else []


@dataclass
class _Piece:
    nodes: list[Node]
    is_loop: bool


def lower_sequence(
    nodes: list[Node],
    targets: Targets,
    code: Emitter,
    lower_node: Callable[[Node, Targets], None],
    is_loop_body: bool = False,
) -> None:
    pieces, position = [], 0
    while position < len(nodes):
        end = None if is_loop_body and position == 0 else backward_span(nodes, position)
        pieces.append(_Piece(nodes[position : end or position + 1], end is not None))
        position = end or position + 1
    wanted = [jumps(piece.nodes) for piece in pieces]
    # The labels that lead to the start of each piece, and to the end of the last.
    arrivals = [
        [
            label
            for label in (*labels_after(before.nodes[-1]), after and after.nodes[0].first.label)
            if label
        ]
        for before, after in zip(pieces, [*pieces[1:], None], strict=False)
    ]
    blocks = [fresh_name("label") for _ in pieces]
    done: list[tuple[int, list[Stmt]]] = []  # with the first piece that each holds
    for number, piece in enumerate(pieces):
        ahead = {label: blocks[at] for at in range(number, len(pieces)) for label in arrivals[at]}
        with code.capture() as body:
            if piece.is_loop:
                _lower_loop(piece.nodes, targets | ahead, code, lower_node)
            else:
                lower_node(piece.nodes[0], targets | ahead)
        done.append((number, body))
        sources = [at for at in range(number + 1) if wanted[at].intersection(arrivals[number])]
        if sources:
            first = max(at for at, (start, _) in enumerate(done) if start <= sources[0])
            inside = tuple(stmt for _, stmts in done[first:] for stmt in stmts)
            done[first:] = [(done[first][0], [Block(blocks[number], inside)])]
    code.emit(*(stmt for _, stmts in done for stmt in stmts))


def _lower_loop(
    nodes: list[Node], targets: Targets, code: Emitter, lower_node: Callable[[Node, Targets], None]
) -> None:
    top, again, out = nodes[0].first, fresh_name("again"), fresh_name("out")
    assert top.label is not None
    with code.capture() as body:
        lower_sequence(nodes, targets | {top.label: again}, code, lower_node, is_loop_body=True)
    code.emit(Block(out, (Repeat((Block(again, (*body, Break(out, top.line))),), top.line),)))
