"""Puts each site's launch in front of its original text."""

import re

from kgbuild.frontend.fortran.rewrite import Editor
from kgbuild.frontend.fortran.sites import Site
from kgbuild.frontend.fortran.tree import Node, jumps


class HostSource:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.relabelled: set[Node] = set()
        self.unlabelled: set[object] = set()

    def add(self, site: Site, launch: list[str], skip_label: int) -> None:
        """Sites must be added outermost first."""
        editor, nodes = self.editor, site.lowered.nodes
        first, last = nodes[0].first, nodes[-1].last
        # The launch needs somewhere to go on from, inside the loops that end where the site does.
        for loop in site.sharing_terminal:
            if loop not in self.relabelled:
                self._give_own_terminal(loop)
        is_loop_top = first.label in jumps(nodes) and nodes[0].terminal_label != first.label
        if first.label is not None and not is_loop_top and first not in self.unlabelled:
            self._move_label(nodes[0])
        editor.insert_before(first, launch)
        editor.insert_after(last, [f"{skip_label} continue"])

    def _move_label(self, node: Node) -> None:
        self.unlabelled.add(node.first)
        self.editor.remove_label(node.first)
        self.editor.insert_before(node.first, [f"{node.first.label} continue"])

    def _give_own_terminal(self, loop: Node) -> None:
        self.relabelled.add(loop)
        if loop.first.label is not None and loop.first not in self.unlabelled:
            self._move_label(loop)
        label = self.editor.new_label()
        self.editor.replace(loop.first, re.sub(r"^do\d+,?", f"do {label} ", loop.text))
        self.editor.insert_after(loop.last, [f"{label} continue"])
