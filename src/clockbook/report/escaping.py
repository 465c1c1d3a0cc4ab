"""Keep text as text in Markdown."""

import re

_ACTIVE = re.compile(r"[\\`*_\[\]<>{}|~&#:$]|^[-+=%(]|(?<=^\d)[.)](?!\d)|(?<=^\d\d)[.)](?!\d)")


def literal(text: object) -> str:
    """Escape all that Markdown, MyST or MathJax could act on."""
    escaped = _ACTIVE.sub(r"\\\g<0>", " ".join(str(text).split()))
    return escaped.replace(r"\$", r"<span>\$</span>")  # MathJax looks for pairs in one element.
