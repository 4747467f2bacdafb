"""The sandbox says at once what a machine lacks, and makes nothing until it has it all."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@dataclass
class Machine:
    """A PATH on which every prerequisite is a stand-in, so that nothing real can start."""

    bin: Path
    folder: Path

    def fake(self, name: str, prints: str = "") -> None:
        (self.bin / name).write_text(f"#!/bin/sh\necho {prints}\n")
        (self.bin / name).chmod(0o755)

    def remove(self, name: str) -> None:
        (self.bin / name).unlink()

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        env = {"PATH": str(self.bin), "SANDBOX_DIR": str(self.folder), "HOME": str(self.bin.parent)}
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=10)

    def refusal(self, script: str = "sandbox/up") -> str:
        result = self.run(script)
        assert result.returncode == 1
        assert "export" not in result.stdout
        return result.stderr


@pytest.fixture
def machine(tmp_path: Path) -> Machine:
    machine = Machine(tmp_path / "bin", tmp_path / "sandbox")
    machine.bin.mkdir()
    for name in ("bash", "dirname", "realpath"):
        (machine.bin / name).symlink_to(shutil.which(name) or name)
    for name in ("apt-get", "dpkg", "micromamba", "unshare", "nsenter", "flock", "setsid", "findmnt"):
        machine.fake(name)
    machine.fake("uname", "Linux")
    machine.fake("id", "0")
    return machine


@pytest.mark.parametrize("client", ["micromamba", "mamba", "conda"])
def test_any_conda_client_will_do(machine: Machine, client: str) -> None:
    machine.remove("micromamba")
    machine.fake(client)
    result = machine.run("sandbox/check")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("script", ["sandbox/up", "scripts/demo", "scripts/test"])
def test_all_that_is_missing_is_named_at_once(machine: Machine, script: str) -> None:
    machine.fake("id", "1000")
    for name in ("micromamba", "dpkg", "unshare"):
        machine.remove(name)
    message = machine.refusal(script)
    for words in ("needs root", "sudo", "micromamba, mamba or conda", "apt-get and dpkg", "util-linux"):
        assert words in message
    assert not machine.folder.exists()


def test_another_system_is_pointed_to_the_fast_tests(machine: Machine) -> None:
    machine.fake("uname", "Darwin")
    message = machine.refusal()
    assert "needs Linux" in message
    assert "scripts/test --fast" in message


def test_eval_of_a_refused_up_fails(machine: Machine) -> None:
    machine.fake("id", "1000")
    assert machine.run("bash", "-c", 'eval "$(sandbox/up)"').returncode == 1


@pytest.mark.parametrize("folder", ["relative", "/with space", "/var/lib/sandbox"])
def test_unusable_folder_is_refused(machine: Machine, folder: str) -> None:
    machine.folder = Path(folder)
    assert "SANDBOX_DIR" in machine.refusal("sandbox/check")


@pytest.mark.parametrize("script", ["sandbox/up", "sandbox/down"])
def test_run_folder_of_something_else_is_not_deleted(machine: Machine, script: str) -> None:
    (machine.folder / "run").mkdir(parents=True)
    assert "is not the sandbox's" in machine.refusal(script)


def test_exec_says_how_to_start_the_sandbox(machine: Machine) -> None:
    result = machine.run("sandbox/exec", "true")
    assert result.returncode == 1
    assert "sandbox/up" in result.stderr
