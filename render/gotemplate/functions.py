"""The functions that a template may call. `and` and `or` short-circuit, so they belong to the compiler."""

import base64
from collections.abc import Callable
from typing import NamedTuple

from pulumi_jupyter.render.gotemplate import printing
from pulumi_jupyter.render.gotemplate.errors import TemplateError
from pulumi_jupyter.render.gotemplate.text import is_literal, literal
from pulumi_jupyter.render.gotemplate.values import BOOL, INT, STRING, Composite, Type, Value, follow, kind, wrap


class Function(NamedTuple):
    call: Callable[..., Value]
    result: Type | None  # None where it depends on the first argument
    least: int = 0
    most: int | None = None


def _string(value: Value, function: str) -> str:
    if not isinstance(value := follow(value), str):
        raise TemplateError(f"{function} needs a string, not {kind(value)}")
    return value


def _collection(value: Value, function: str) -> Composite | bytes:
    """Go measures and cuts strings in bytes."""
    value = follow(value)
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, Composite) and value.type.kind in ("list", "map"):
        return value
    raise TemplateError(f"{function} needs a string, list or map, not {kind(value)}")


def _length(value: Value) -> int:
    items = _collection(value, "len")
    return len(items if isinstance(items, bytes) else items.data or ())


def _position(index: Value, stop: int, length: int) -> int:
    if type(index) is not int:
        raise TemplateError(f"a position must be an integer, not {kind(index)}")
    if not 0 <= index < stop:
        raise TemplateError(f"position {index} is out of range, as the length is {length}")
    return index


def _index(value: Value, *keys: Value) -> Value:
    if value is None:
        raise TemplateError("index needs a string, list or map, not nil")
    for key in keys:
        items = _collection(value, "index")
        if isinstance(items, bytes):
            value = items[_position(key, len(items), len(items))]
        elif items.type.kind == "list":
            value = wrap(items.data[_position(key, _length(items), _length(items))], items.type.element)
        elif isinstance(key, str):
            value = wrap((items.data or {}).get(key), items.type.element)
        else:
            raise TemplateError(f"a map's key must be a string, not {kind(key)}")
    return value


def _slice(value: Value, *indexes: Value) -> Value:
    items, length = _collection(value, "slice"), _length(value)
    if kind(value) == "map" or (isinstance(items, bytes) and len(indexes) > 2):
        raise TemplateError("slice takes a string and up to two positions, or a list and up to three")
    bounds = [_position(index, length + 1, length) for index in indexes]
    if bounds != sorted(bounds):
        raise TemplateError(f"slice positions must not fall: {bounds}")
    cut = slice(*(bounds + [0, length][len(bounds) :])[:2])
    if isinstance(items, Composite):
        return Composite(items.type, (items.data or [])[cut])
    try:
        text = items[cut].decode()
    except UnicodeDecodeError:
        raise TemplateError('slice counts bytes and would cut a character in two; printf "%.3s" does not') from None
    return literal(text) if isinstance(value, str) and is_literal(value) else text


def _same(left: Value, right: Value) -> bool:
    if left is None or right is None:
        return all(side is None or (isinstance(side, Composite) and side.data is None) for side in (left, right))
    if isinstance(left, Composite) or kind(left) != kind(right):
        raise TemplateError(f"cannot compare {kind(left)} with {kind(right)}")
    return left == right


def _less(left: Value, right: Value) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left < right
    if type(left) is int and type(right) is int:
        return left < right
    raise TemplateError(f"cannot order {kind(left)} and {kind(right)}; give two integers or two strings")


def _b32encode(value: Value) -> str:
    return base64.b32encode(_string(value, "b32encode").encode()).decode().lower().rstrip("=")


FUNCTIONS = {
    "not": Function(lambda value: not value, BOOL, 1, 1),
    "len": Function(_length, INT, 1, 1),
    "index": Function(_index, None, 1),
    "slice": Function(_slice, None, 1, 4),
    "print": Function(printing.sprint, STRING),
    "println": Function(printing.sprintln, STRING),
    "printf": Function(lambda pattern, *values: printing.sprintf(_string(pattern, "printf"), *values), STRING, 1),
    "urlquery": Function(printing.urlquery, STRING),
    "html": Function(printing.html, STRING),
    "js": Function(printing.js, STRING),
    "eq": Function(lambda left, *others: any(_same(left, other) for other in others), BOOL, 2),
    "ne": Function(lambda left, right: not _same(left, right), BOOL, 2, 2),
    "lt": Function(_less, BOOL, 2, 2),
    "le": Function(lambda left, right: not _less(right, left), BOOL, 2, 2),
    "gt": Function(lambda left, right: _less(right, left), BOOL, 2, 2),
    "ge": Function(lambda left, right: not _less(left, right), BOOL, 2, 2),
    "b32encode": Function(_b32encode, STRING, 1, 1),
}
