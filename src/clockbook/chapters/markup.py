"""Plain text and tables as HTML that a notebook and the book both show as typed."""

import base64
import html
import numbers

import pandas as pd

from clockbook.chapters.phrases import number

# MathJax, which JupyterLab runs over every output, skips elements of these classes.
NO_MATHS = "tex2jax_ignore mathjax_ignore"
MISSING = "–"
# Columns of text wrap according to their longest entry.
WORD_LENGTH, PROSE_LENGTH = 14, 40


def paragraph(text: str, *, kind: str, label: str = "") -> str:
    """Set text as a paragraph of the CSS class ``clockbook-<kind>``, after a bold label."""
    lead = f"<strong>{html.escape(label)}</strong> " if label else ""
    return f'<p class="clockbook-{kind} {NO_MATHS}">{lead}{html.escape(text)}</p>'


def answer(headline: str, rest: str, *, label: str = "") -> str:
    """Set a chapter's answer in a box, with its first sentence standing out."""
    parts = paragraph(headline, kind="headline", label=label), rest and paragraph(rest, kind="text")
    return f'<div class="clockbook-answer">{"".join(parts)}</div>'


def cell_text(column: pd.Series) -> pd.Series:
    """Write a column's values with about three significant digits, aligned on the point."""
    if pd.api.types.is_float_dtype(column):
        sizes = column.abs().dropna()
        whole = bool((sizes % 1 == 0).all()) and sizes.max() > 1
        digits = 0 if whole or sizes.median() >= 100 else 1 if sizes.median() >= 10 else 2
        if 0 < sizes.max() < 0.1:
            digits = 3
        is_probability = sizes.between(0, 0.001, inclusive="neither").any() and (
            column.dropna().between(0, 1).all()
        )
        if is_probability or 0 < sizes.max() < 0.01:
            return column.map(lambda value: MISSING if pd.isna(value) else f"{value:.2g}")
        return column.map(lambda value: MISSING if pd.isna(value) else number(value, digits))
    return column.astype(object).map(_value_text)


def _value_text(value: object) -> str:
    if pd.isna(value) is True:
        return MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, numbers.Real):
        return number(float(value), 0 if isinstance(value, numbers.Integral) else 2)
    return str(value)


def table(text: pd.DataFrame, *, numeric: list[bool]) -> str:
    """Set a frame of strings as a table that scrolls; the book's script makes it sort."""
    styles = [
        "number" if is_number else _text_style(column)
        for is_number, (_, column) in zip(numeric, text.items(), strict=True)
    ]

    def row(cells: list[str], tag: str) -> str:
        pairs = zip(styles, cells, strict=True)
        tags = (f'<{tag} class="{style}">{html.escape(cell)}</{tag}>' for style, cell in pairs)
        return f"<tr>{''.join(tags)}</tr>"

    head = row([str(heading) for heading in text.columns], "th")
    body = "\n".join(row(list(cells), "td") for cells in text.itertuples(index=False))
    return (
        f'<div class="clockbook-table {NO_MATHS}" tabindex="0">'
        f"<table><thead>{head}</thead><tbody>{body}</tbody></table></div>"
    )


def _text_style(column: pd.Series) -> str:
    longest = column.astype(str).str.len().max()
    if longest > PROSE_LENGTH:
        return "prose"
    return "label" if longest > WORD_LENGTH else "word"


def download_link(csv: str, filename: str) -> str:
    """Link to a CSV held in the link itself, so that it travels with the page."""
    address = "data:text/csv;base64," + base64.b64encode(csv.encode()).decode()
    name = html.escape(filename)
    return f'<p class="clockbook-download"><a download="{name}" href="{address}">{name}</a></p>'
