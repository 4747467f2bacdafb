"""`jws` as a terminal program."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from click.testing import CliRunner

import pulumi_jupyter
from pulumi_jupyter.cli.main import jws

TABLE = """
from pulumi_jupyter.cli import output
with output.waiting() as tell:
    tell("ana", "starting")
    tell("ana", "[red]pulling")
output.table(["NAME", "STATE", "WHY"], [["ana", "Degraded", "[bold]\\x1b[2J " + "long words " * 12]])
"""


def on_terminal(columns, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    subprocess.run(
        [sys.executable, "-c", TABLE], stdout=theirs, stderr=theirs, env={"TERM": "xterm"} | environment, check=True
    )
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        return screen.read(65536).decode()


def test_tables_fit_the_terminal_and_are_plain_under_no_color():
    assert "\x1b[31mDegraded" in on_terminal(50)
    plain = on_terminal(50, NO_COLOR="1")
    assert "\x1b" not in plain
    assert "ana: [red]pulling" in plain
    assert r"[bold]\x1b[2J" in plain
    assert max(map(len, plain.splitlines())) <= 50
    assert plain.count("long") == 12


def test_piped_output_is_one_plain_line_a_row():
    printed = subprocess.run([sys.executable, "-c", TABLE], capture_output=True, text=True, check=True).stdout
    assert len(printed.splitlines()) == 2
    assert "\x1b" not in printed


@pytest.mark.parametrize("command", [*jws.commands, "disks purge", "disks release"])
def test_every_help_has_an_example(command):
    assert f"  jws {command}" in CliRunner().invoke(jws, [*command.split(), "--help"]).output


@pytest.mark.parametrize(
    "arguments",
    [
        "stop",
        "hold ana soon",
        "hold 8h",
        "hold ana 9999999d",
        "stop --all --namespace=",
        "disks -n ml purge ana",
        "ls -o xml",
    ],
)
def test_wrong_usage_exits_with_2_even_without_a_cluster(arguments):
    assert CliRunner(env={"KUBECONFIG": "/nonexistent"}).invoke(jws, arguments.split()).exit_code == 2


def test_the_command_reference_is_up_to_date():
    root = Path(__file__).parents[2]
    generated = subprocess.check_output([sys.executable, root / "scripts/generate_commands.py"], text=True)
    assert generated == (root / "docs/commands.md").read_text()


def test_completion():
    asked = {"_JWS_COMPLETE": "bash_complete", "COMP_WORDS": "jws st", "COMP_CWORD": "1"}
    assert CliRunner(env=asked).invoke(jws, prog_name="jws").output.split() == ["plain,start", "plain,stop"]


def test_jws_starts_without_pulumi_or_the_network():
    code = "import sys, pulumi_jupyter.cli.main; print({'pulumi', 'httpx', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_export_imports():
    assert [getattr(pulumi_jupyter, name).__name__ for name in pulumi_jupyter.__all__] == pulumi_jupyter.__all__
