"""A compiled template."""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from pulumi_jupyter.render.gotemplate.errors import OverLimit, TemplateError, check_size
from pulumi_jupyter.render.gotemplate.parser import Parser
from pulumi_jupyter.render.gotemplate.run import FILTERS, Run
from pulumi_jupyter.render.gotemplate.text import Datum
from pulumi_jupyter.render.gotemplate.values import Type, wrap

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, optimized=False)
_JINJA.filters = dict(FILTERS)
_JINJA.globals = {}


class Template:
    def __init__(self, text: str, root: Type) -> None:
        parser = Parser(text)
        try:
            tree = parser.parse(root)
            tree.set_lineno(1).set_environment(_JINJA)
            self._jinja = _JINJA.from_string(tree)
        except (RecursionError, MemoryError, SyntaxError):  # how Python's compiler says "too deep"
            raise OverLimit("the template chains too many branches or calls", 0) from None
        self.text, self._root = text, root
        self.reads = frozenset(parser.reads)

    def render(self, data: Any, write: Callable[[Datum], str] = attrgetter("text")) -> str:
        """`write` gives the output for each piece that comes from `data`, not from the template's author."""
        run = Run(wrap(data, self._root), write)
        pieces, size = [], 0
        try:
            # Not `generate`, which rewrites tracebacks and costs as much again as a short template.
            for piece in self._jinja.root_render_func(self._jinja.new_context({"run": run}, shared=True)):
                size += len(piece)
                check_size(size)
                pieces.append(piece)
        except TemplateError as error:
            error.at = run.at
            raise
        return "".join(pieces)


compiled = lru_cache(maxsize=512)(Template)
