"""From plain data to a model, with pydantic's complaints put in a manifest author's terms."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from pulumi_jupyter.crds.errors import FieldPath, Mistake
from pulumi_jupyter.crds.model import Model, Resource
from pulumi_jupyter.crds.names import Json
from pulumi_jupyter.crds.places import Place
from pulumi_jupyter.crds.wording import closest, either, shown, suggestion

R = TypeVar("R", bound=Resource)

MAX_MISTAKES = 1000

_TYPES = {
    "string_type": "text",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}
_BOUNDS = {
    "greater_than_equal": "{given} is too small; the least is {ge}",
    "less_than": "{given} is too large; it must be below {lt}",
    "string_too_short": "must not be empty",
    "string_too_long": "{given} is too long; the most is {max_length} characters",
    "too_long": "has {actual_length} entries; the most is {max_length}",
    "value_error": "{error}",
}


@dataclass(frozen=True)
class Parsed(Generic[R]):
    """After mistakes, `model` holds the fields that were right, so that the same run can still check those."""

    model: R | None
    place: Place
    mistakes: list[Mistake]
    left_out: frozenset[FieldPath] = frozenset()


def parse(kind: type[R], document: Json, place: Place) -> Parsed[R]:
    document = {key: value for key, value in document.items() if key != "status"}
    if isinstance(spec := document.get("spec"), dict):
        # Generated manifests often hold "" for "not set", which the operator reads so too.
        document["spec"] = {key: value for key, value in spec.items() if value != "" or key == "displayName"}
    try:
        return Parsed(kind.model_validate(document, by_name=False), place, [])
    except ValidationError as error:
        if (count := error.error_count()) > MAX_MISTAKES:
            return Parsed(None, place, [place.mistake((), f"has {count} wrong fields, which is too many to list")])
        errors = error.errors(include_url=False)

    meant = {path for each in errors if each["type"] == "extra_forbidden" and (path := _meant(kind, each["loc"]))}
    mistakes = [
        place.mistake(each["loc"], _message(kind, each, place))
        for each in errors
        if not (each["type"] == "missing" and each["loc"] in meant)
    ]
    left_out = frozenset(path[:2] for path in meant.union(each["loc"] for each in errors))
    rest = {
        key: {k: v for k, v in value.items() if (key, k) not in left_out} if isinstance(value, dict) else value
        for key, value in document.items()
        if (key,) not in left_out
    }
    try:
        return Parsed(kind.model_validate(rest, by_name=False), place, mistakes, left_out)
    except ValidationError:
        return Parsed(None, place, mistakes, left_out)


def _message(kind: type[Model], error: ErrorDetails, place: Place) -> str:
    path, value, problem = error["loc"], error["input"], error["type"]
    typed = place.spot(path).typed
    given = typed or shown(value)
    if problem == "extra_forbidden":
        return _unknown(kind, path)
    if problem == "missing":
        return "is required"
    if problem == "literal_error":
        choices = [choice for choice in get_args(_annotation(kind, path)) if choice]
        hint = suggestion(value, choices) if isinstance(value, str) else ""
        return f"expected {either(choices)}, got {given}{hint}"
    if problem == "string_type" and isinstance(value, int | float):
        return f'expected text, got {given}; put it in quotes: "{given}"'
    if (
        problem in ("int_type", "bool_type")
        and isinstance(value, str)
        and (value.isdigit() or value in ("true", "false"))
    ):
        return f"expected {_TYPES[problem]}, got the text {given}; leave out the quotes"
    if problem == "model_type" and (fields := _fields(_annotation(kind, path))):
        return f"expected a mapping with fields such as {either(list(fields)[:3])}, got {given}"
    if problem in _TYPES:
        return f"expected {_TYPES[problem]}, got {given}"
    if problem in _BOUNDS:
        return _BOUNDS[problem].format(given=given, **error.get("ctx", {}))
    return f"{error['msg']}, got {given}"


def _unknown(kind: type[Model], path: FieldPath) -> str:
    if meant := _meant(kind, path):
        return f'unknown field; did you mean "{meant[-1]}"?'
    if home := _home(kind, path):
        return f"unknown field here; it belongs under {Mistake('', home, '').field}"
    return f"unknown field; expected {either(_fields(_annotation(kind, path[:-1])))}"


def _meant(kind: type[Model], path: FieldPath) -> FieldPath | None:
    """The field that an unknown one is a misspelling of."""
    match = closest(str(path[-1]), _fields(_annotation(kind, path[:-1])))
    return (*path[:-1], match) if match and _home(kind, path) is None else None


def _home(kind: type[Model], path: FieldPath) -> FieldPath | None:
    """Where a field belongs that is indented one level too little or too much."""
    parent = path[:-1]
    nearby = [(*parent, name) for name in _fields(_annotation(kind, parent))] + [parent[:-1]]
    homes = [home for home in nearby if home != ("status",) and path[-1] in _fields(_annotation(kind, home))]
    return homes[0] if len(homes) == 1 and homes[0] else None


def _annotation(kind: type[Model], path: FieldPath) -> Any:
    annotation: Any = kind
    for step in path:
        if fields := _fields(annotation):
            annotation = fields.get(str(step))
            if type(None) in get_args(annotation):
                annotation = get_args(annotation)[0]
        else:
            annotation = (None, *get_args(annotation))[-1]  # a list's items or a mapping's values
    return annotation


def _fields(annotation: Any) -> dict[str, Any]:
    if not (isinstance(annotation, type) and issubclass(annotation, Model)):
        return {}
    return {str(field.alias): field.annotation for field in annotation.model_fields.values()}
