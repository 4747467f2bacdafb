"""Go's fmt package and its escaping functions."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import quote_plus

from pulumi_jupyter.render.gotemplate.errors import MAX_WIDTH, OverLimit, TemplateError
from pulumi_jupyter.render.gotemplate.text import escaped, is_literal, join, literal
from pulumi_jupyter.render.gotemplate.values import Composite, Value, follow, kind

_VERB = re.compile(r"%([-+# 0]*)([0-9]*)(?:\.([0-9]*))?(?:\[([0-9]{1,4})\])?(.?)|[^%]+", re.DOTALL)
_QUOTED = dict(zip('\a\b\f\n\r\t\v\\"', (f"\\{letter}" for letter in 'abfnrtv\\"'), strict=True))
_HTML = str.maketrans({"\0": "\ufffd", '"': "&#34;", "'": "&#39;", "&": "&amp;", "<": "&lt;", ">": "&gt;"})
_SPACE, _QUOTE = literal(" "), literal('"')


def show(value: Value) -> str:
    """As an action prints its result."""
    if isinstance(value, str):
        return value
    return literal("<no value>") if value is None else _plain(follow(value))


def _plain(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Composite):
        return _composite(value, _plain)
    return literal("<nil>" if value is None else str(value).lower())


def _composite(value: Composite, each: Callable[[Value], str]) -> str:
    go_type = value.type
    if go_type.text:
        return each(go_type.text(value.data))
    if go_type.kind == "pointer" and not value:
        return each(None)
    if go_type.kind == "pointer" and go_type.element.text:
        return each(follow(value))
    if go_type.target.kind == "struct":
        raise TemplateError(f"printing a whole {go_type.target.name} is not supported; print its fields")
    if go_type.kind == "pointer":
        raise TemplateError("Go would print this field's memory address; give the field an action of its own")

    def pieces() -> Iterator[str]:
        yield literal("map[" if go_type.kind == "map" else "[")
        for index, (key, item) in enumerate(value.items()):
            yield _SPACE if index else ""
            yield from (each(key), literal(":")) if go_type.kind == "map" else ()
            yield each(item)
        yield literal("]")

    return join(pieces())


def sprint(*values: Value) -> str:
    def pieces() -> Iterator[str]:
        for index, value in enumerate(values):
            if index and not isinstance(value, str) and not isinstance(values[index - 1], str):
                yield _SPACE
            yield _plain(value)

    return join(pieces())


def sprintln(*values: Value) -> str:
    spaced = join(piece for index, value in enumerate(values) for piece in (_SPACE if index else "", _plain(value)))
    return join([spaced, literal("\n")])


def sprintf(pattern: str, *values: Value) -> str:
    text = join(_formatted(pattern, values))
    return text if is_literal(pattern) else str(text)


def _formatted(pattern: str, values: tuple[Value, ...]) -> Iterator[str]:
    used, reordered = 0, False
    for match in _VERB.finditer(pattern):
        flags, width, precision, index, verb = match.groups()
        if verb is None or match[0] == "%%":
            yield literal("%" if verb else match[0])
            continue
        if verb not in set("vsqdxXobct") or "#" in flags:
            raise TemplateError(f"printf does not support {match[0]!r}; it has %v %s %q %d %x %X %o %b %c %t and %%")
        if any(len(digits) > 9 or int(digits) > MAX_WIDTH for digits in (width, precision) if digits):
            raise OverLimit(f"a printf width or precision may be at most {MAX_WIDTH:,}")
        used, reordered = (int(index), True) if index else (used + 1, reordered)
        if not 0 < used <= len(values):
            raise TemplateError(f"printf has no value for {match[0]}")
        yield _format(
            values[used - 1], verb, flags, int(width or 0), None if precision is None else int(precision or 0)
        )
    if used < len(values) and not reordered:
        raise TemplateError(f"printf was given {len(values)} values, but its format uses {used}")


def _format(value: Value, verb: str, flags: str, width: int, precision: int | None) -> str:
    if isinstance(value, Composite):
        return _composite(value, lambda item: _format(item, verb, flags, width, precision))
    if isinstance(value, str) and verb in "vsq":
        cut = value if precision is None else _like(value, value[:precision])
        text = _quote(cut, ascii_only="+" in flags) if verb == "q" else cut
    elif isinstance(value, str) and verb in "xX":
        data = value.encode()[:precision]
        text = (" " if " " in flags else "").join(format(byte, f"02{verb}") for byte in data)
    elif (value is None and verb == "v") or (isinstance(value, bool) and verb in "vt"):
        text = _plain(value)
    elif type(value) is int and verb == "c":
        text = chr(value) if 0 <= value < 0xD800 or 0xDFFF < value <= 0x10FFFF else "\ufffd"
    elif type(value) is int and verb in "vdxXob":
        text, flags = literal(_integer(value, verb, flags, width, precision)), flags.replace("0", "")
    else:
        raise TemplateError(f"printf cannot print a value of type {kind(value)} with %{verb}; %v prints any")
    padding = _like(text, ("0" if "0" in flags and "-" not in flags else " ") * (width - len(text)))
    return join([text, padding] if "-" in flags else [padding, text])


def _integer(value: int, verb: str, flags: str, width: int, precision: int | None) -> str:
    if precision == 0 and value == 0:
        return ""
    sign = "-" if value < 0 else "+" if "+" in flags and verb != "v" else " " if " " in flags else ""
    if precision is None:
        precision = width - len(sign) if "0" in flags and "-" not in flags else 0
    return sign + format(abs(value), verb.replace("v", "d")).zfill(precision)


def _like(source: str, text: str) -> str:
    return literal(text) if is_literal(source) else text


def _quote(text: str, *, ascii_only: bool) -> str:
    def escape(char: str) -> str:
        code = ord(char)
        if char in _QUOTED or (char.isprintable() and (code < 0x80 or not ascii_only)):
            return _QUOTED.get(char, char)
        return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return join([_QUOTE, escaped("".join(map(escape, text)), text), _QUOTE])


def _operands(values: tuple[Value, ...]) -> str:
    return sprint(*("<no value>" if value is None else follow(value) for value in values))


def urlquery(*values: Value) -> str:
    return quote_plus(str(_operands(values)))


def html(*values: Value) -> str:
    return _operands(values).translate(_HTML)


def js(*values: Value) -> str:
    def escape(char: str) -> str:
        if char in "\\'\"":
            return f"\\{char}"
        return char if char == "\x7f" or (char.isprintable() and char not in "<>&=") else f"\\u{ord(char):04X}"

    text = _operands(values)
    return escaped("".join(map(escape, text)), text)
