"""One execution of a template. Its public methods are the only filters that compiled Jinja can call."""

from collections.abc import Callable, Iterable, Iterator

from pulumi_jupyter.render.gotemplate import printing, values
from pulumi_jupyter.render.gotemplate.errors import MAX_STEPS, OverLimit, TemplateError, check_size
from pulumi_jupyter.render.gotemplate.functions import FUNCTIONS
from pulumi_jupyter.render.gotemplate.text import Datum, literal, parts
from pulumi_jupyter.render.gotemplate.values import Composite, Value


class Run:
    def __init__(self, root: Value, write: Callable[[Datum], str]) -> None:
        # Variables and dots live here, because Jinja forgets an assignment at the end of a loop.
        self._slots = {0: root}
        self._write = write
        self._steps = self._printed = 0
        self.at = 0

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise OverLimit(f"the template takes more than {MAX_STEPS:,} steps, which is the limit")

    def load(self, slot: int) -> Value:
        return self._slots[slot]

    def store(self, slot: int, value: Value) -> Value:
        self._slots[slot] = value
        return value

    def constant(self, text: str) -> Value:
        self._spend(len(text) // 64)
        return literal(text)

    def field(self, at: int, value: Value, names: tuple[str, ...]) -> Value:
        self.at = at
        for name in names:
            value = values.field(value, name)
        return value

    def call(self, at: int, name: str, *arguments: Value) -> Value:
        self.at = at
        self._spend(2 + sum(len(argument) for argument in arguments if isinstance(argument, str)) // 2)
        result = FUNCTIONS[name].call(*arguments)
        if isinstance(result, str):
            check_size(len(result))
            self._spend(len(result) // 2)
        return result

    def has_items(self, at: int, value: Value) -> bool:
        self.at = at
        if type(value) is int:
            return value > 0
        if values.kind(value) not in ("list", "map", "nil"):
            raise TemplateError(f"range needs a list, map or integer, not {values.kind(value)}")
        return bool(value)

    def each(self, at: int, value: Value, key_slots: list[int], item_slots: list[int], steps: int) -> Iterator[None]:
        self.at = at
        pairs: Iterable[tuple[Value, Value]]
        if isinstance(value, Composite):
            self._spend(len(value.data))
            pairs = value.items()
        elif isinstance(value, int) and not key_slots:
            pairs = enumerate(range(value))
        else:
            raise TemplateError("range over an integer takes one variable, not two")
        for key, item in pairs:
            self.at = at
            self._spend(steps)
            self._slots.update(dict.fromkeys(key_slots, key) | dict.fromkeys(item_slots, item))
            yield None

    def show(self, at: int, value: Value) -> str:
        self.at = at
        text = printing.show(value)
        self._printed += len(text)
        check_size(self._printed)
        return "".join([self._write(part) if isinstance(part, Datum) else part for part in parts(text)])


FILTERS = {name: method for name, method in vars(Run).items() if not name.startswith("_")}
