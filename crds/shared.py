"""Templates and strategies, each checked and defaulted once for all the workspaces that use it."""

from dataclasses import dataclass

from pulumi_jupyter.crds import checks, names
from pulumi_jupyter.crds.constraints import contradictions
from pulumi_jupyter.crds.errors import FieldPath, Mistake
from pulumi_jupyter.crds.model import ObjectMeta
from pulumi_jupyter.crds.names import Json
from pulumi_jupyter.crds.parse import parse
from pulumi_jupyter.crds.places import Place
from pulumi_jupyter.crds.settings import STRATEGY_SETTINGS, setting_faults
from pulumi_jupyter.crds.strategy import WorkspaceAccessStrategy
from pulumi_jupyter.crds.template import WorkspaceTemplate

# Left on an object by whoever applied it or ran it, and so found in exports.
_TRACES = names.LIVE_KEYS | {
    "kubectl.kubernetes.io/last-applied-configuration",
    names.CREATED_BY,
    f"{names.GROUP}/last-updated-by",
    f"{names.GROUP}/preemption-reason",
    *(f"{names.GROUP}/{ref}-{part}" for ref in ("template", "access-strategy") for part in ("name", "namespace")),
}


@dataclass(frozen=True)
class Shared:
    """`object` is the whole template or strategy with its defaults. It is empty if it could not be read."""

    object: Json
    place: Place
    mistakes: list[Mistake]

    def mistake(self, path: FieldPath, message: str, *, line: int = 0) -> Mistake:
        return self.place.mistake(path, message, line=line)


def own_metadata(model: ObjectMeta, namespace: str) -> Json:
    """The metadata that the author meant, with a namespace."""
    return {
        "name": model.name,
        "namespace": model.namespace or namespace,
        "labels": {key: value for key, value in (model.labels or {}).items() if key not in _TRACES},
        "annotations": {key: value for key, value in (model.annotations or {}).items() if key not in _TRACES},
    }


def read_template(document: Json, place: Place, namespace: str) -> Shared:
    parsed = parse(WorkspaceTemplate, document, place)
    if parsed.model is None:
        return Shared({}, place, parsed.mistakes)
    template = parsed.model.with_defaults() | {"metadata": own_metadata(parsed.model.metadata, namespace)}
    if primary := parsed.model.spec.primary_storage:
        template["spec"]["primaryStorage"] = primary.to_json()  # a mount path counts as chosen only if it is stated
    faults = [
        *checks.metadata_faults(template["metadata"], checks.DNS_NAME),
        *setting_faults(template["metadata"]["annotations"], {}),
    ]
    # With a field left out, the limits would refuse what their author allowed.
    if not parsed.mistakes:
        faults += contradictions(template["spec"])
    mistakes = parsed.mistakes + [place.mistake(*fault) for fault in faults]
    return Shared({} if parsed.mistakes else template, place, mistakes)


def read_strategy(document: Json, place: Place, namespace: str) -> Shared:
    parsed = parse(WorkspaceAccessStrategy, document, place)
    if parsed.model is None:
        return Shared({}, place, parsed.mistakes)
    strategy = parsed.model.with_defaults() | {"metadata": own_metadata(parsed.model.metadata, namespace)}
    faults = [
        *checks.metadata_faults(strategy["metadata"], checks.DNS_NAME),
        *setting_faults(strategy["metadata"]["annotations"], STRATEGY_SETTINGS),
        *checks.strategy_faults(strategy["spec"]),
    ]
    return Shared(strategy, place, parsed.mistakes + [place.mistake(*fault) for fault in faults])
