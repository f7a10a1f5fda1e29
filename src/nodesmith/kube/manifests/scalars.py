"""What a YAML scalar means to kubectl, which is neither YAML 1.1 nor 1.2 nor what PyYAML says."""

import base64
import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

TAG_PREFIX = "tag:yaml.org,2002:"


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.title(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "true", "on"), True),
    **dict.fromkeys(_spellings("n", "no", "false", "off"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
    **dict.fromkeys(_spellings(".inf", "+.inf"), math.inf),
    **dict.fromkeys(_spellings("-.inf"), -math.inf),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_NUMBER_STARTS = frozenset("+-0123456789")
_INTEGER = re.compile(
    r"[-+]?(?:(?P<hex>0[xX][0-9a-fA-F]+)|(?P<octal>0[oO]?[0-7]+)|(?P<binary>0[bB][01]+)"
    r"|(?P<decimal>0|[1-9][0-9]{0,19}))|0b(?P<signed_binary>[-+][01]+)"
)
_BASES = {"hex": 16, "octal": 8, "binary": 2, "decimal": 10, "signed_binary": 2}
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([Tt ].+)?")
_TAG_TYPES = {"bool": bool, "int": int, "float": float, "null": type(None)}
_INT64 = range(-(2**63), 2**63)


class ScalarError(Exception):
    """A scalar has no JSON form. The message leaves the value out, as it may be a secret."""


def resolve_plain(text: str) -> Scalar:
    """Return the meaning of a scalar that has neither quotes nor a tag."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in _NUMBER_STARTS:
        digits = text.replace("_", "")
        if (integer := _integer(digits)) is not None:
            return integer
        is_float = _FLOAT.fullmatch(digits)
    elif text[0] == ".":
        digits, is_float = text, _FRACTION.fullmatch(text)
    else:
        return text
    return float(digits) if is_float and math.isfinite(float(digits)) else text


def _integer(digits: str) -> int | None:
    match = _INTEGER.fullmatch(digits)
    if match is None or match.lastgroup is None:
        return None
    number = match["signed_binary"] or digits
    value = int(number, _BASES[match.lastgroup])
    is_unsigned = number[0] not in "+-"
    return value if value in _INT64 or (is_unsigned and value < 2**64) else None


def resolve_tagged(text: str, tag: str) -> Scalar:
    """Return the meaning of a scalar with a tag. An unknown tag makes it a string."""
    name = tag.removeprefix(TAG_PREFIX) if tag.startswith(TAG_PREFIX) else ""
    if name == "binary":
        return _binary(text)
    if name == "timestamp" and not _DATE.fullmatch(text):
        raise ScalarError("the value does not fit its tag, !!timestamp")
    if name not in _TAG_TYPES:
        return text
    value = resolve_plain(text)
    if name == "float" and type(value) is int and value in _INT64:
        return float(value)
    if type(value) is not _TAG_TYPES[name]:
        raise ScalarError(f"the value does not fit its tag, !!{name}")
    return value


def _binary(text: str) -> str:
    try:
        return base64.b64decode(re.sub(r"[\r\n]", "", text), validate=True).decode()
    except ValueError:
        raise ScalarError(
            "!!binary must be UTF-8 text in base64: for other bytes, leave the tag out"
        ) from None


def json_number(number: float) -> int | float:
    """Return what is left of a number in kubectl: an int if whole and within 64 bits."""
    if isinstance(number, int) and number in _INT64:
        return number
    nearest = float(Decimal(number))
    if not math.isfinite(nearest):
        raise ScalarError("JSON has no infinite or undefined numbers: if it is text, quote it")
    # kubectl prints the shortest digits that name the float, and reads those back.
    if nearest.is_integer() and (whole := int(Decimal(repr(nearest)))) in _INT64:
        return whole
    return nearest


def json_key(key: object) -> str:
    """Return the string that a mapping's key turns into."""
    match key:
        case str():
            return key
        case bool():
            return "true" if key else "false"
        case int() if key in _INT64:
            return str(key)
        case float():
            return _float_key(key)
        case dict() | list():
            raise ScalarError("a key cannot be a mapping or a list: is this an unfilled template?")
        case _:
            raise ScalarError("a key cannot be null or an integer past 64 bits: quote it")


def _float_key(key: float) -> str:
    """Write the fewest digits that name the nearest 32-bit float, in the style of Go's %g."""
    single = _to_single(key)
    if not math.isfinite(single):
        return {math.inf: ".inf", -math.inf: "-.inf"}.get(single, ".nan")
    candidates = (f"{single:.{places}e}" for places in range(9))
    shortest = next(text for text in candidates if _to_single(float(text)) == single)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _to_single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
