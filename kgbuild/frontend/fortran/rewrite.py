"""Edits the user's text by source span. Everything else keeps its line and column."""

import re
from collections import defaultdict

from kgbuild.frontend.fortran.lines import ENCODING, Line, marker
from kgbuild.frontend.fortran.options import FortranOptions
from kgbuild.frontend.fortran.reader import Position, Statement

_MARGINS = 7  # the label field, and a continuation mark at each end
_LARGEST_LABEL = 99999


class Editor:
    def __init__(
        self, lines: list[Line], statements: list[Statement], options: FortranOptions
    ) -> None:
        self.lines, self.options, self.fixed_form = lines, options, options.fixed_form
        self.width = min(options.line_length or 72, 72) - _MARGINS
        self.texts = [line.text for line in lines]
        self.insertions: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.replacements: dict[Statement, str] = {}
        self.repeats: dict[int, Editor] = {}  # by the line before which each goes
        used = {statement.label for statement in statements}
        self.used_labels = used
        self.free_labels = (n for n in range(_LARGEST_LABEL, 0, -1) if n not in used)

    def new_label(self, digits: int = 0) -> int:
        """With `digits`, one that can be written over another of that length."""
        short = (n for n in range(10**digits - 1, 0, -1) if n not in self.used_labels)
        self.used_labels.add(label := next(short if digits else self.free_labels))
        return label

    def _format(self, statement: str) -> list[str]:
        if statement == "block":
            # gfortran skips its own optimisations, such as inlining MATMUL, in a contained
            # procedure that starts with a BLOCK.
            return [*self._format("continue"), f"{'':<6}{statement}"]
        found = re.match(r"(\d+) ", statement)
        label, text = (found[1], statement[found.end() :]) if found else ("", statement)
        pieces = [text[at : at + self.width] for at in range(0, len(text), self.width)]
        starts = [f"{label:<6}", *["     &"] * (len(pieces) - 1)]
        ends = [*["" if self.fixed_form else "&"] * (len(pieces) - 1), ""]
        return ["".join(parts) for parts in zip(starts, pieces, ends, strict=True)]

    def insert_before(self, statement: Statement, new: list[str]) -> None:
        line, column = statement.start
        self.insertions[line][column] += new

    def insert_after(self, statement: Statement, new: list[str]) -> None:
        """What is inserted first goes last, as an outer site is edited before an inner one."""
        line, column = statement.end
        self.insertions[line][column][:0] = new

    def blank(self, start: Position, end: Position) -> None:
        for index in range(start[0], end[0] + 1):
            text = self.texts[index]
            first, last = (
                start[1] if index == start[0] else 0,
                end[1] if index == end[0] else len(text),
            )
            self.texts[index] = text[:first] + " " * (last - first) + text[last:]

    def overwrite(self, first: Position, last: Position, new: str) -> None:
        """Replaces the characters from `first` to `last`, on one line, by fewer."""
        text = self.texts[first[0]]
        self.texts[first[0]] = (
            text[: first[1]] + new.ljust(last[1] + 1 - first[1]) + text[last[1] + 1 :]
        )

    def remove_label(self, statement: Statement) -> None:
        line, column = statement.start
        digits = re.compile(r"[ \d]{1,5}" if self.fixed_form and column < 5 else r"\d+")
        found = digits.match(
            self.texts[line], column, 5 if column < 5 and self.fixed_form else column + 5
        )
        assert found
        self.blank(statement.start, (line, found.end()))

    def replace(self, statement: Statement, new: str) -> None:
        if earlier := self.replacements.get(statement):
            inserted = self.insertions[statement.start[0]][statement.start[1]]
            inserted[inserted.index(earlier)] = new
        else:
            self.blank(statement.start, statement.end)
            self.insert_before(statement, [new])
        self.replacements[statement] = new

    def repeat(self, first: Statement, last: Statement, at: Statement, new: list[str]) -> None:
        """Puts these statements' lines before themselves, with no edit but `new` before `at`."""
        start = first.start[0]
        copy = self.repeats[start] = Editor(self.lines[start : last.end[0] + 1], [], self.options)
        copy.insertions[at.start[0] - start][at.start[1]] = new

    def _pieces(self, index: int) -> list[str]:
        """The line, cut where text goes in."""
        cuts = self.insertions[index]
        text, start, pieces = self.texts[index], 0, []
        for column in [*sorted(cuts), len(text)]:
            own = re.sub(r"^(\s*);[\s;]*", lambda m: " " * len(m[0]), text[start:column])
            is_rest = start > 0 and (own.strip().startswith(("!", "&")) or not own.strip())
            if own.strip() not in ("", "!$") and not is_rest:
                pieces.append(" " * start + own)
            pieces += [part for new in cuts.pop(column, []) for part in self._format(new)]
            start = column
        return pieces

    def render(self, path: str, preamble: list[str]) -> bytes:
        out = [marker(path, 1)] * 2 + [part for new in preamble for part in self._format(new)]
        return "\n".join([*out, *self._edited_lines(), ""]).encode(ENCODING)

    def _edited_lines(self) -> list[str]:
        out: list[str] = []
        expected: tuple[str, int] | None = None
        for index, line in enumerate(self.lines):
            if index in self.repeats:
                out += self.repeats[index]._edited_lines()
                expected = None
            for text in self._pieces(index) if index in self.insertions else [self.texts[index]]:
                if expected != (line.file, line.number):
                    out.append(marker(line.file, line.number))
                out.append(text)
                expected = line.file, line.number + 1
        return out
