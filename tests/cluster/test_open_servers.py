"""A server without a token is stopped, whenever its pod comes up."""

from tests.cluster.harness import shell, workspace

OPEN = shell(
    """W=/tmp/w/$JUPYTER_BASE_URL/api; mkdir -p $W; echo '{"kernels": 0}' >$W/status; httpd -f -p 8888 -h /tmp/w"""
)


def test_those_that_pulumi_no_longer_probes_after_a_failure(stack):
    names = [f"w{index}" for index in range(5)]
    stack.write(*(workspace(name, containerConfig=OPEN) for name in names))
    printed = stack.up(flags=["--parallel=2"], ok=False)
    assert "These answer without a token too, and have been stopped" in printed
    deployments = [stack.get("deployment", f"workspace-{name}") for name in names]
    assert {each["spec"]["replicas"] for each in deployments if each} == {0}


def test_one_that_came_up_after_its_up_had_failed(stack):
    late = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "late", "key": "key"}}}]
    hasty = {"pulumi-jupyter/start-timeout": "1s"}
    stack.up(workspace("lab", env=late, containerConfig=OPEN, annotations=hasty), ok=False)
    stack.kubectl("create", "secret", "generic", "late", "--from-literal=key=1")
    stack.kubectl("rollout", "status", "deployment/workspace-lab", "--timeout=90s")
    assert "answers without a token" in stack.jws_json("reconcile")["lab"]["why"]
    stack.patch("workspace", "lab", {"spec": {"desiredStatus": "Running"}})
    stack.jws("reconcile")
    assert stack.replicas("lab") == 0


def test_one_whose_probe_never_ran(stack):
    stack.write(workspace("lab", containerConfig=OPEN))
    stack.up(flags=["--exclude", "**:AccessProbe::**"])
    stack.kubectl("rollout", "status", "deployment/workspace-lab", "--timeout=90s")
    assert "answers without a token" in stack.jws_json("reconcile")["lab"]["why"]


def test_one_whose_new_pod_nobody_waited_for(stack):
    stack.up(workspace("lab"))
    stack.jws("reconcile")
    stack.write(workspace("lab", containerConfig=OPEN))
    stack.up(flags=["--exclude", "**:AccessProbe::**"])
    stack.kubectl("rollout", "status", "deployment/workspace-lab", "--timeout=90s")
    assert "answers without a token" in stack.jws_json("reconcile")["lab"]["why"]
