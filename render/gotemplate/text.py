"""Strings that remember which parts the template's author wrote and which came from a value.

A plain `str` is all value, so forgetting to keep track errs on the safe side.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pulumi_jupyter.render.gotemplate.errors import check_size


class Datum(NamedTuple):
    text: str
    unescaped: str  # what `text` stands for between double quotes; it differs after %q or js


class Text(str):
    parts: tuple[str | Datum, ...]


def _text(whole: str, parts: Iterable[str | Datum]) -> Text:
    text = Text(whole)
    text.parts = tuple(parts) if whole else ()
    return text


def literal(text: str) -> Text:
    return _text(text, [text])


def escaped(text: str, unescaped: str) -> Text:
    return _text(text, [Datum(text, str(unescaped))])


def parts(text: str) -> tuple[str | Datum, ...]:
    if isinstance(text, Text):
        return text.parts
    return (Datum(text, text),) if text else ()


def is_literal(text: str) -> bool:
    return not any(isinstance(part, Datum) for part in parts(text))


def join(texts: Iterable[str]) -> Text:
    kept, size = [], 0
    for text in texts:
        size += len(text)
        check_size(size)
        kept.append(text)
    return _text("".join(kept), (part for text in kept for part in parts(text)))
