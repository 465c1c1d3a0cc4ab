"""Turn a NumPy-style docstring into HTML.

It is read as Markdown, in which nothing is an error, so no docstring can fail a user's build.
"""

import html
import re
import textwrap
from collections.abc import Iterator

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("lheading")
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LISTS = {"Parameters", "Other Parameters", "Attributes", "Raises", "Warns"}
_ENTRY = re.compile(r"^(\S.*)\n?((?:(?: .*)?\n)*)", re.MULTILINE)
_NAMED = re.compile(r"^\S.*\n +\S", re.MULTILINE)
_DOCTEST = re.compile(r"^>>>.*(?:\n.+)*", re.MULTILINE)
_RULED_TABLE = re.compile(r"^(=+(?: +=+)+)\n((?:.+\n)+)\1$", re.MULTILINE)
_ROLE = re.compile(r":\w+:`~?")


def to_html(docstring: str) -> str:
    """Render the summary, then each section under its name."""
    summary, *rest = _SECTION.split(docstring + "\n")
    parts = [_text(summary)]
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        is_list = heading in _LISTS or (heading in ("Returns", "Yields") and _NAMED.match(body))
        parts.append(f'<p class="rubric">{heading}</p>')
        parts.append(f"<dl>{''.join(_entries(body))}</dl>" if is_list else _text(body))
    return "\n".join(parts)


def _entries(body: str) -> Iterator[str]:
    for name, meaning in _ENTRY.findall(textwrap.dedent(body)):
        yield f"<dt><code>{html.escape(name.replace('`', ''))}</code></dt>\n"
        yield f"<dd>{_text(textwrap.dedent(meaning))}</dd>\n"


def _text(text: str) -> str:
    text = _DOCTEST.sub(r"```\n\g<0>\n```", _ROLE.sub("`", text).replace("::\n", ":\n"))
    return _MARKDOWN.render(_RULED_TABLE.sub(_as_list, text))


def _as_list(table: re.Match[str]) -> str:
    rows = (row for row in table[2].splitlines() if row.strip("= "))
    return "\n".join(f"- {re.sub(r'  +', ' – ', row.strip())}" for row in rows)
