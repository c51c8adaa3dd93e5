"""Tables for \\input, with booktabs and graphicx. Users' text stays text."""

import re

from harness.report.tables.model import Table

_MARKS = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "-": "-{}",
    "Λ": r"$\Lambda$",
    "κ": r"$\kappa$",
    "√": r"$\surd$",
}
_NUMBER = re.compile(r"(?<![\w.-])(-?[\d,]*\d(?:\.\d+)?)(?:e([-+]?\d+))?(x)?(?![\w.-])")
_WRAP_FROM = 45


def escape(text: str) -> str:
    """pdfLaTeX stops at most characters beyond Latin-1, so those are given by their code points."""
    return "".join(
        _MARKS.get(mark) or (mark if " " <= mark <= "~" or mark in _LETTERS else rf"\texttt{{U+{ord(mark):04X}}}")
        for mark in " ".join(text.split())
    )


_LETTERS = {chr(point) for point in range(0xC0, 0x100)} - set("ÐðÞþ")


def _figures(cell: str) -> str:
    """Minus signs, powers of ten and speed-ups as mathematics."""
    parts, end = [], 0
    for match in _NUMBER.finditer(cell):
        digits, power, factor = match.groups()
        maths = digits.replace(",", "{,}") + (rf"\times10^{{{int(power)}}}" if power else "") + r"\times" * bool(factor)
        parts += [_spaced(cell[end : match.start()]), f"${maths}$"]
        end = match.end()
    return "".join([*parts, _spaced(cell[end:])])


def _spaced(text: str) -> str:
    return " " * text.startswith(" ") + escape(text) + " " * (text.endswith(" ") and bool(text.strip()))


def _ours(text: str) -> str:
    """A heading or a note."""
    return re.sub(r"\bus(?= a |$)", r"$\\mu$s", escape(text))


def table(found: Table, name: str) -> str:
    """It is scaled down if it is wider than the text."""
    numeric = found.numeric
    longest = [max(map(len, column)) for column in zip(*found.cells, strict=True)]
    kinds = [
        "r" if right else r"p{0.4\linewidth}" if size > _WRAP_FROM else "l"
        for right, size in zip(numeric, longest, strict=True)
    ]
    rows = [
        [_figures(cell) if right else escape(cell) for cell, right in zip(row, numeric, strict=True)]
        for row in found.cells
    ]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_ours(f'{found.title}. {found.note}')}}}",
        rf"\label{{tab:{name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(kinds)}}}",
        r"\toprule",
        " & ".join(map(_ours, found.columns)) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
