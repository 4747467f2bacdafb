"""The cluster-wide roles and admission policies of a Platform."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

import yaml

from pulumi_jupyter.crds import names
from pulumi_jupyter.crds.names import Json

RBAC = "rbac.authorization.k8s.io/v1"
DISCOVERY_ROLE = "jupyter-workspace-discovery"

_EVERYTHING = "get list watch create update patch delete"


@dataclass(frozen=True)
class Rights:
    """What a Platform publishes for the stacks that deploy workspaces."""

    user_groups: list[str] = field(default_factory=list)
    sweeper: str = ""
    max_hold_seconds: int = 24 * 3600


def rule(group: str, resources: str, verbs: str, *only: str) -> Json:
    named = {"resourceNames": list(only)} if only else {}
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), **named}


def subjects(*, users: Sequence[str] = (), groups: Sequence[str] = ()) -> list[Json]:
    """RBAC also takes a service account as the user `system:serviceaccount:NAMESPACE:NAME`."""
    named = [("User", each) for each in users if each] + [("Group", each) for each in groups]
    return [{"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name} for kind, name in named]


def binding(role: Json, who: list[Json]) -> Json:
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": role["kind"], "name": role["metadata"]["name"]}
    kind = f"{role['kind']}Binding"
    return {"apiVersion": RBAC, "kind": kind, "metadata": role["metadata"], "roleRef": reference, "subjects": who}


def _cluster_role(name: str, *rules: Json) -> Json:
    return {"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": name}, "rules": list(rules)}


def _roles(rights: Rights) -> list[Json]:
    discovery = _cluster_role(
        DISCOVERY_ROLE,
        rule("rbac.authorization.k8s.io", "clusterroles", "get", DISCOVERY_ROLE),
        rule("", "namespaces", "get", "kube-system"),
        rule("storage.k8s.io", "storageclasses", "get"),
    )
    # Users and the sweep get every right that changes or enters something from each workspace's own Role.
    user = _cluster_role("jupyter-workspace-user", rule(names.GROUP, "workspaces", "get list watch"))
    sweeper = _cluster_role(
        "jupyter-workspace-sweeper",
        rule(names.GROUP, "workspaces", "get list"),
        rule("apps", "deployments", "get list"),
        rule("", "pods", "list"),
        rule("", "events", "create"),
    )
    deployer = _cluster_role(
        "jupyter-workspace-deployer",
        rule(names.GROUP, "workspaces workspaces/status", f"{_EVERYTHING} confined connect"),
        rule("", "pods services secrets configmaps persistentvolumeclaims", _EVERYTHING),
        rule("", "pods/exec pods/portforward pods/log services/proxy", "get create"),
        rule("", "events", "get list watch create"),
        rule("", "serviceaccounts", "get list"),
        rule("", "namespaces", "get"),
        rule("apps", "deployments", _EVERYTHING),
        rule("rbac.authorization.k8s.io", "roles rolebindings", _EVERYTHING),
        rule("networking.k8s.io", "ingresses networkpolicies", _EVERYTHING),
        rule("gateway.networking.k8s.io", "httproutes", _EVERYTHING),
        rule("traefik.io", "ingressroutes middlewares", _EVERYTHING),
        rule("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "list"),
    )
    return [
        *(user, binding(user, subjects(groups=rights.user_groups))),
        *(sweeper, binding(sweeper, subjects(users=[rights.sweeper]))),
        deployer,
        *(binding(discovery, subjects(groups=["system:authenticated"])), discovery),
    ]


def _policies(rights: Rights) -> list[Json]:
    constants = {"sweeper": json.dumps(rights.sweeper), "maxHoldSeconds": str(rights.max_hold_seconds)}
    made = []
    for name, spec in yaml.safe_load(files(__package__).joinpath("policies.yaml").read_bytes()).items():
        for variable in spec.get("variables", []):
            variable.setdefault("expression", constants.get(variable["name"]))
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
        enforced = {"policyName": name, "validationActions": ["Deny"]}
        made.append(head | {"kind": "ValidatingAdmissionPolicy", "spec": spec})
        made.append(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": enforced})
    return made


def objects(rights: Rights) -> list[Json]:
    """The policies come first, since the roles are too wide without them."""
    return _policies(rights) + _roles(rights)
