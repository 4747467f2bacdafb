"""The workflow that `jws init` writes. Its own commands run here, with the sweeper's rights and no others."""

import re
from pathlib import Path

import pytest
import yaml

from tests.cluster.harness import JWS, SWEEPER, eventually, kubectl, run, with_credentials, workspace

WORKFLOW = ".github/workflows/workspaces.yaml"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    run(JWS, "init", folder)
    return folder


@pytest.fixture
def sweeper_kubeconfig(platform, tmp_path):
    namespace, name = SWEEPER.split(":")[2:]
    # Another test may have made it.
    kubectl("create", "serviceaccount", name, "-n", namespace, ok=None)
    token = kubectl("create", "token", name, "-n", namespace).stdout.strip()
    return Path(with_credentials(tmp_path / "sweeper.conf", {"token": token})["KUBECONFIG"]).read_text()


def run_job(project, job, temp, expressions):
    """As a runner would, but for the steps that fetch the code and the tools. Returns the job summary."""
    temp.mkdir()
    (summary := temp / "summary.md").touch()
    values = expressions | {"runner.temp": str(temp)}
    runner = dict.fromkeys(["KUBECONFIG", "PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE", "UV_PROJECT_ENVIRONMENT"])
    runner |= {"GITHUB_STEP_SUMMARY": str(summary)}
    for step in yaml.safe_load((project / WORKFLOW).read_text())["jobs"][job]["steps"]:
        if "run" in step:
            given = step.get("env", {}).items()
            env = {key: re.sub(r"\$\{\{ (\S+).*?\}\}", lambda found: values[found[1]], text) for key, text in given}
            run("bash", "-e", "-c", step["run"], cwd=project, env=runner | env)
    return summary.read_text()


def test_it_is_clean_bounded_and_keeps_inputs_out_of_the_shell(project):
    assert run("actionlint", project / WORKFLOW) == ""
    workflow = yaml.safe_load((project / WORKFLOW).read_text())
    assert workflow["permissions"] == {"contents": "read"}
    for job in workflow["jobs"].values():
        assert job["timeout-minutes"] <= 30
        assert job["concurrency"]["cancel-in-progress"] is False
        assert not any("${{" in step.get("run", "") for step in job["steps"])


def test_it_stops_and_starts_workspaces(project, stack, sweeper_kubeconfig, tmp_path):
    chosen = {"class": stack.name}
    stack.up(workspace("ana", labels=chosen), workspace("ben", desiredStatus="Stopped"))
    config = project / "Pulumi.reconcile.yaml"
    config.write_text(re.sub(r"# (\S+:namespaces:).*", rf"\1 [{stack.namespace}]", config.read_text()))
    assert stack.namespace in config.read_text()
    run("uv", "lock", cwd=project)
    # Someone has tried the stack on their own machine, with another passphrase.
    run("pulumi", "stack", "init", "reconcile", cwd=project, env={"PULUMI_BACKEND_URL": f"file://{tmp_path}"})
    secrets = {"secrets.KUBECONFIG": sweeper_kubeconfig}

    stack.patch("workspace", "ana", {"spec": {"desiredStatus": "Stopped"}})
    assert f"| {stack.namespace} | ana | stopped |" in run_job(project, "sweep", tmp_path / "sweep", secrets)
    assert stack.replicas("ana") == 0
    eventually(lambda: not stack.pods("ana"))

    run_job(project, "start", tmp_path / "start", secrets | {"inputs.selector": f"class in ({stack.name}, none)"})
    assert stack.answers("ana")
    assert stack.replicas("ben") == 0
