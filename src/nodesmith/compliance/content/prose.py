"""From XCCDF's XHTML to plain text. A `<sub>` becomes the template that stands for its value."""

import re
import textwrap

from nodesmith.compliance.content.template import placeholder
from nodesmith.compliance.content.xml import Element, local_name

_PARAGRAPHS = frozenset(
    ("p", "div", "blockquote", "ul", "ol", "dl", "table", "h1", "h2", "h3", "h4", "h5", "h6")
)
_LINES = frozenset(("tr", "dt", "dd"))
_BLANK_LINES = re.compile(r"\n{3,}")
_SPACES = re.compile(r"[ \t\r\n]+")
# XML cannot hold this character, so it can stand for a space that must not be squeezed.
_FIXED_SPACE = "\0"


def plain_text(element: Element | None) -> str:
    if element is None:
        return ""
    if not len(element):
        return _SPACES.sub(" ", element.text or "").strip()
    return _tidy(_content(element)).replace(_FIXED_SPACE, " ")


def verbatim(element: Element) -> str:
    """Return the text with its white space, as a fix or a command needs it."""
    parts = [element.text or ""]
    for child in element:
        match local_name(child):
            case "sub":
                parts.append(placeholder(child.get("idref", "")))
            case "br":
                parts.append("\n")
            case _:
                parts.append(verbatim(child))
        parts.append(child.tail or "")
    return "".join(parts)


def _tidy(text: str) -> str:
    lines = (_SPACES.sub(" ", line).strip(" ") for line in text.split("\n"))
    return _BLANK_LINES.sub("\n\n", "\n".join(lines)).strip("\n")


def _content(element: Element) -> str:
    parts = [(element.text or "").replace("\n", " ")]
    for position, child in enumerate(element, 1):
        parts += _markup(child, position), (child.tail or "").replace("\n", " ")
    return "".join(parts)


def _markup(element: Element, position: int) -> str:
    tag = local_name(element)
    if tag == "sub":
        return placeholder(element.get("idref", ""))
    if tag == "br":
        return "\n"
    if tag == "pre":
        lines = textwrap.dedent(verbatim(element).expandtabs()).strip("\n").split("\n")
        block = "\n".join(line.rstrip() for line in lines).replace(" ", _FIXED_SPACE)
        return f"\n\n{block}\n\n"
    text = _content(element)
    if tag == "li":
        parent = element.getparent()
        bullet = f"{position}. " if parent is not None and local_name(parent) == "ol" else "* "
        indent = _FIXED_SPACE * len(bullet)
        return f"\n{bullet}{textwrap.indent(_tidy(text), indent).removeprefix(indent)}"
    if tag == "a" and (link := element.get("href")) and link != text.strip():
        return f"{text} ({link})" if text.strip() else link
    if tag in ("td", "th") and position > 1:
        return f" | {text}"
    if tag in _LINES:
        return f"\n{text}"
    return f"\n\n{text}\n\n" if tag in _PARAGRAPHS else text
