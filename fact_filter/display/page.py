"""A report as one HTML file that needs nothing else. All text is escaped here."""

import base64
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from fact_data.publish import publish

PHONE_INCHES = 4.7
_PIXELS_PER_INCH = 96
_OVERSAMPLING = 2  # for dense screens


def new_figure(width_inches: float = PHONE_INCHES, height_inches: float = 3.4) -> Figure:
    """A figure that needs no display and leaves no global state. At the default width it can be
    read on a phone, and two stand side by side on a larger screen."""
    return Figure((width_inches, height_inches), layout="constrained")


def literal(text: str) -> str:
    """Users' text for a figure, where matplotlib would read dollar signs as a formula."""
    return text.replace("$", r"\$")


def format_value(value: Any) -> str:
    """Three digits or all before the point, and a dash for what is missing. Not escaped."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral) or (
        isinstance(value, Real) and 999.5 <= abs(float(value)) < 1e15
    ):
        return f"{value:,.0f}"
    return f"{value:.3g}" if isinstance(value, Real) else str(value)


def one_in(share: float) -> str:
    """A small share, as in "1 in 10,000"."""
    return f"1 in {format_value(float(f'{1 / share:.2g}'))}" if share > 0 else "none"


def _with_code(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text))


class Page:
    """Add parts in reading order, then `save`. Numbers get three digits, unless given as text."""

    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(f"<h{level}>{escape(text)}</h{level}>")

    def answer(self, text: str) -> None:
        """The result in a sentence, with which a report begins."""
        self._parts.append(f'<p class="answer">{escape(text)}</p>')

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{_with_code(text)}</p>")

    def note(self, text: str) -> None:
        """A paragraph that must not be missed."""
        self._parts.append(f'<p class="note">{_with_code(text)}</p>')

    def code(self, text: str) -> None:
        self._parts.append(f"<pre>{escape(text)}</pre>")

    def headline(self, figures: Mapping[str, Any]) -> None:
        """A few results in large type."""
        items = (
            f"<div><dt>{escape(name)}</dt><dd>{escape(format_value(value))}</dd></div>"
            for name, value in figures.items()
        )
        self._parts.append(f"<dl>{''.join(items)}</dl>")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[Any]], figures: bool = False
    ) -> None:
        """Columns of numbers align right; with `figures`, all but the first do."""
        body = list(rows)
        styles = [
            ' class="number"'
            if (figures and column) or any(isinstance(row[column], Real) for row in body)
            else ""
            for column in range(len(header))
        ]

        def line(tag: str, cells: Sequence[Any]) -> str:
            pairs = zip(styles, (escape(format_value(cell)) for cell in cells), strict=True)
            return f"<tr>{''.join(f'<{tag}{style}>{text}</{tag}>' for style, text in pairs)}</tr>"

        lines = "\n".join([line("th", header), *(line("td", row) for row in body)])
        self._parts.append(f'<div class="wide"><table>\n{lines}\n</table></div>')

    def figure(self, figure: Figure, caption: str) -> None:
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                formatter.set_useOffset(False)  # such as "+2.99937e1" at the axis's end
        image, width = io.BytesIO(), round(figure.get_figwidth() * _PIXELS_PER_INCH)
        figure.savefig(image, format="png", dpi=_PIXELS_PER_INCH * _OVERSAMPLING)
        self._parts.append(
            f'<figure style="width: {width}px"><img alt="{escape(caption)}" '
            f'src="data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def html(self) -> str:
        style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
        return "\n".join(
            [
                '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>{self._title}</title>\n<style>\n{style}</style>\n</head>\n<body>",
                *self._parts,
                "</body>\n</html>\n",
            ]
        )

    def save(self, path: Path, overwrite: bool = False) -> None:
        with publish(path, overwrite) as draft:
            draft.write_text(self.html(), encoding="utf-8", errors="replace")
