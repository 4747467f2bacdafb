"""No edit loses a home disk."""

from tests.cluster.harness import API_VERSION, TINY, apply, eventually, workspace

OWNER = "pulumi-jupyter/owner"


def size(stack, name):
    return stack.claim(name)["spec"]["resources"]["requests"]["storage"]


def test_a_disk_grows_in_place_and_never_shrinks_or_moves(stack):
    fixed = workspace("fixed", storage={"size": "1Gi", "storageClassName": "fixed-size"})
    stack.up(workspace("ana", storage={"size": "10Gi"}), fixed)
    uid, pod = stack.claim("ana")["metadata"]["uid"], stack.pod("ana")

    assert "disk workspace-ana-pvc grows from 10Gi to 20Gi" in stack.preview(
        workspace("ana", storage={"size": "20Gi"}), fixed
    )
    assert size(stack, "ana") == "10Gi"
    stack.up()
    assert (stack.claim("ana")["metadata"]["uid"], size(stack, "ana"), stack.pod("ana")) == (uid, "20Gi", pod)

    assert "cannot shrink from 20Gi to 5Gi. Keep size: 20Gi" in stack.preview(
        workspace("ana", storage={"size": "5Gi"}), fixed, ok=False
    )
    moved = workspace("ana", storage={"size": "20Gi", "storageClassName": "fixed-size"})
    assert "cannot move from storage class standard to fixed-size" in stack.preview(moved, fixed, ok=False)
    fixed["spec"]["storage"]["size"] = "2Gi"
    assert "fixed-size does not allow expansion" in stack.preview(fixed, ok=False)


def test_a_changed_template_default_applies_to_new_disks_only(stack):
    def template(**storage):
        metadata = {"name": "base", "labels": {"workspace.jupyter.org/default-template": "true"}}
        spec = {"displayName": "Base", "defaultImage": TINY, "primaryStorage": storage}
        return {"apiVersion": API_VERSION, "kind": "WorkspaceTemplate", "metadata": metadata, "spec": spec}

    stack.up(template(defaultSize="5Gi", defaultStorageClassName="standard"), workspace("ana"))
    before = stack.claim("ana")
    stack.up(template(defaultSize="1Gi", defaultStorageClassName="fixed-size"), workspace("ana"), workspace("ben"))
    assert stack.claim("ana")["spec"] == before["spec"]
    assert (size(stack, "ben"), stack.claim("ben")["spec"]["storageClassName"]) == ("1Gi", "fixed-size")


def test_a_rename_leaves_the_disk_for_its_owner_alone(stack):
    stack.up(workspace("ana", annotations={OWNER: "ana"}, storage={"size": "20Gi"}))
    stack.sh("ana", "echo kept > ~/notes.txt")
    assert "disk workspace-ana-pvc (20Gi) is left behind" in stack.preview(workspace("ana-ml"))
    stack.up()
    eventually(lambda: not stack.pods("ana"))
    disks = stack.jws_json("disks")
    assert (disks["workspace-ana-pvc"]["owner"], disks["workspace-ana-pvc"]["size"]) == ("ana", "20Gi")
    assert disks["workspace-ana-pvc"]["unattachedSince"]
    assert disks["workspace-ana-ml-pvc"]["usedBy"] == "workspace ana-ml"

    for annotations in ({OWNER: "eve"}, {}):
        assert "holds the files of ana" in stack.preview(workspace("ana", annotations=annotations), ok=False)
    borrowed = [{"name": "theirs", "persistentVolumeClaimName": "workspace-ana-pvc", "mountPath": "/theirs"}]
    assert "is the home disk of workspace ana" in stack.preview(workspace("eve", volumes=borrowed), ok=False)

    back = workspace("ana", annotations={OWNER: "ana"}, storage={"size": "10Gi"})
    assert "disk workspace-ana-pvc (20Gi) is attached again" in stack.up(back)
    assert stack.sh("ana", "cat ~/notes.txt") == "kept"
    back["spec"]["image"] = "lab.invalid/tiny:2"
    assert "ana: it will be restarted" in stack.up(back)

    ephemeral = workspace("ana", annotations={OWNER: "ana", "pulumi-jupyter/ephemeral": "true"})
    assert "is left behind" in stack.up(ephemeral)
    assert size(stack, "ana") == "20Gi"


def test_only_purge_deletes_a_disk(stack):
    stack.up(*(workspace(name, labels={"class": "x"}) for name in ["ana", "ben", "cy", "di"]))
    stack.up(workspace("ana", labels={"class": "x"}))
    eventually(lambda: not any(map(stack.pods, ["ben", "cy", "di"])))
    volume = {"name": "disk", "persistentVolumeClaim": {"claimName": "workspace-di-pvc"}}
    pod = {"containers": [{"name": "backup", "image": TINY}], "volumes": [volume]}
    apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "backup", "namespace": stack.namespace}, "spec": pod}
    )

    assert "is used by workspace ana" in stack.jws("disks", "purge", "-l", "class=x", "--yes", ok=False)
    assert "is used by pod backup" in stack.jws("disks", "purge", "di", "--yes", ok=False)
    assert "No home disk is called bem" in stack.jws("disks", "purge", "ben", "bem", "--yes", ok=False)
    assert stack.jws("disks", "purge", ok=False).code == 2
    assert "workspace-ben-pvc" in stack.jws("disks", "purge", "ben", stdin="n\n", ok=False)
    stack.jws("disks", "purge", "ben", ok=False)
    assert "Deleted 0" in stack.jws("disks", "purge", "--older-than", "1h", "--yes")
    assert len(stack.jws_json("disks")) == 4

    stack.jws("disks", "purge", "ben", stdin="y\n")
    eventually(lambda: stack.claim("ben") is None)
    stack.jws("disks", "purge", "--older-than", "1s", "--yes")
    eventually(lambda: set(stack.jws_json("disks")) == {"workspace-ana-pvc", "workspace-di-pvc"})


def test_a_move_to_another_namespace_keeps_the_old_disk(new_stack):
    program = "import os, pulumi_jupyter as jupyter\n"
    program += (
        f"jupyter.Workspace('ana', namespace=os.environ['NAMESPACE'], spec=jupyter.WorkspaceSpec(image='{TINY}'))"
    )
    stack, other = new_stack(program=program), new_stack()
    stack.create_namespace()
    other.create_namespace()
    stack.up()
    assert "is left behind" in stack.up(env={"NAMESPACE": other.namespace})
    assert stack.claim("ana")
    assert stack.get("workspace", "ana") is None
    assert other.conditions("ana") == {"Available": "ResourcesReady"}
