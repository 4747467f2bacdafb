"""The Platform's own life, and moving from the operator. These take the CRD away, so they run alone."""

import json

import pytest

from tests.cluster.harness import API_VERSION, JWS, TINY, apply, eventually, kubectl, platform_stack, run, workspace

pytestmark = pytest.mark.alone

CRD = "workspaces.workspace.jupyter.org"
WEBHOOK = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "MutatingWebhookConfiguration",
    "metadata": {"name": "jupyter-k8s-mutating-webhook-configuration"},
    "webhooks": [
        {
            "name": "mworkspace-v1alpha1.kb.io",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "service": {
                    "namespace": "jupyter-k8s-system",
                    "name": "webhook",
                    "path": "/mutate-workspace-jupyter-org-v1alpha1-workspace",
                }
            },
        }
    ],
}


@pytest.fixture
def bare_cluster(platform):
    """Without a Platform or workspaces. A demo on this sandbox keeps its disks, and `scripts/demo` repairs it."""
    kubectl("delete", "workspaces", "--all", "-A")
    platform.destroy()
    yield
    kubectl("delete", "mutatingwebhookconfiguration", WEBHOOK["metadata"]["name"], "--ignore-not-found")
    kubectl("delete", "clusterrole", "jupyter-workspace-discovery", "--ignore-not-found")
    platform_stack(platform.folder, adopt=True).up(flags=["--refresh"])
    platform_stack(platform.folder).up()


def test_the_platform_outlives_its_workspaces_and_retains_the_crd(bare_cluster, new_stack, platform):
    stack = new_stack()
    assert "has no jupyter.Platform" in stack.preview(workspace("ana"), ok=False)

    stack.configure(platform=True)
    stack.preview()
    stack.up()
    other = new_stack()
    other.up(workspace("ben", desiredStatus="Stopped"))
    assert "cannot be removed while workspaces exist" in stack.destroy(ok=False)

    kubectl("delete", "validatingadmissionpolicybinding", "jupyter-workspace-connect")
    stack.up(flags=["--refresh"])
    kubectl("get", "validatingadmissionpolicybinding", "jupyter-workspace-connect")

    other.destroy()
    stack.destroy()
    assert "jupyter-workspace" not in kubectl("get", "clusterroles,validatingadmissionpolicies", "-o", "name")
    kubectl("get", "crd", CRD)
    assert stack.claim("ana")


def install_operators_crd():
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    names = {"kind": "Workspace", "plural": "workspaces"}
    spec = {"group": "workspace.jupyter.org", "scope": "Namespaced", "names": names, "versions": [version]}
    kubectl("delete", "crd", CRD)
    apply(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": CRD},
            "spec": spec,
        },
        WEBHOOK,
    )
    eventually(lambda: kubectl("get", "--raw", f"/apis/{API_VERSION}/workspaces", ok=None).code == 0)


def as_the_operator_leaves_it(stack, name):
    labels = {
        "app": "jupyter",
        "workspace.jupyter.org/workspace-name": name,
        "workspace.jupyter.org/component": "workspace",
    }
    own = {
        "annotations": {"workspace.jupyter.org/created-by": "ana"},
        "finalizers": ["workspace.jupyter.org/workspace-protection"],
    }
    spec = {"image": TINY, "desiredStatus": "Running", "ownershipType": "OwnerOnly", "storage": {"size": "3Gi"}}
    apply(
        {
            "apiVersion": API_VERSION,
            "kind": "Workspace",
            "metadata": {"name": name, "namespace": stack.namespace, **own},
            "spec": spec,
        }
    )
    uid = json.loads(kubectl("get", "--raw", f"/apis/{API_VERSION}/namespaces/{stack.namespace}/workspaces/{name}"))[
        "metadata"
    ]["uid"]
    owner = {
        "apiVersion": API_VERSION,
        "kind": "Workspace",
        "name": name,
        "uid": uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    container = {
        "name": "workspace",
        "image": TINY,
        "volumeMounts": [{"name": "workspace-storage", "mountPath": "/home/jovyan"}],
    }
    volume = {"name": "workspace-storage", "persistentVolumeClaim": {"claimName": f"workspace-{name}-pvc"}}
    pod = {
        "metadata": {"labels": labels},
        "spec": {"containers": [container], "volumes": [volume], "securityContext": {"fsGroup": 100}},
    }
    for api_version, kind, suffix, spec in [
        (
            "v1",
            "PersistentVolumeClaim",
            "-pvc",
            {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "3Gi"}}},
        ),
        ("apps/v1", "Deployment", "", {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}),
        ("v1", "Service", "-service", {"selector": labels, "ports": [{"name": "http", "port": 8888}]}),
    ]:
        metadata = {
            "name": f"workspace-{name}{suffix}",
            "namespace": stack.namespace,
            "labels": labels,
            "ownerReferences": [owner],
        }
        apply({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    stack.kubectl("rollout", "status", f"deployment/workspace-{name}", "--timeout=60s")
    stack.sh(name, "echo kept > ~/notes.txt")


@pytest.mark.parametrize("crd_goes_too", [False, True])
def test_moving_from_the_operator_keeps_every_disk(bare_cluster, new_stack, crd_goes_too):
    stack = new_stack(platform=True)
    stack.create_namespace()
    install_operators_crd()
    as_the_operator_leaves_it(stack, "ana")
    disk = stack.claim("ana")["metadata"]["uid"]
    (stack.folder / "workspaces/export.yaml").write_text(stack.kubectl("get", "workspaces", "-o", "yaml").stdout)
    assert "jws disks release -A" in stack.up(ok=False)

    assert "workspace-ana-pvc" in run(JWS, "disks", "release", "-A")
    assert "ownerReferences" not in stack.claim("ana")["metadata"]
    kubectl("delete", "mutatingwebhookconfiguration", WEBHOOK["metadata"]["name"])
    if crd_goes_too:
        kubectl("delete", "crd", CRD, "--wait=false")
    assert "is not ours" in stack.up(ok=False)

    stack.configure(adopt=True)
    stack.preview()
    stack.up()
    assert stack.claim("ana")["metadata"]["uid"] == disk
    assert stack.sh("ana", "cat ~/notes.txt; echo $JUPYTER_TOKEN").split() == ["kept", stack.token("ana")]
    metadata = stack.get("workspace", "ana")["metadata"]
    assert metadata["annotations"]["workspace.jupyter.org/created-by"] == "ana"
    assert not metadata.get("finalizers")

    stack.configure(adopt=False)
    stack.up()
    stack.destroy()
    assert stack.claim("ana")["metadata"]["uid"] == disk
