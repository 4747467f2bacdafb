"""Go's own answer, from `kubectl label --local`, which needs no cluster."""

import json
import os
import random
import shutil
import subprocess

import pytest

from pulumi_jupyter.render.gotemplate.errors import TemplateError
from pulumi_jupyter.render.gotemplate.template import Template
from pulumi_jupyter.render.gotemplate.values import ANY

pytestmark = pytest.mark.skipif(not shutil.which("kubectl"), reason="kubectl is not on PATH")

# No numbers: kubectl would read them as floats, and no field of a workspace is one.
OBJECT = {
    "apiVersion": "example.org/v1",
    "kind": "Sample",
    "metadata": {"name": "sample", "labels": {"a": "b"}},
    "name": "ana-ml",
    "odd": "a \"b\" <c>&'d'=\\ é世😀\t\n\x7f\u00a0~+/",
    "empty": "",
    "yes": True,
    "no": False,
    "words": ["b", "", "a c"],
    "none": [],
    "labels": {"z": "1", "a": "2", "é": "", "B": "4"},
    "ports": [{"name": "http", "tags": ["x", "y"]}, {"name": "admin", "tags": []}],
}
STRINGS = ["$.name", "$.odd", "$.empty", "$s", '"x"', '""', "`a\\n{%`", r'"\x41\101\u00e9\t\""', '"}}"', "$.labels.a"]
INTEGERS = ["0", "1", "2", "-3", "+4", "0x1F", "017", "0b11", "1_0", "'a'", "'\\n'", "$i"]
OTHERS = ["$.yes", "$.no", "true", "$.words", "$.none", "$.labels", "$.ports", "$.missing", ".", ".name", "$.missing.x"]
SEPARATOR = "\n=====\n"


def kubectl(template, tmp_path):
    (tmp_path / "template").write_text(template)
    command = [
        "kubectl",
        "label",
        "--local",
        "--overwrite",
        "-f",
        "-",
        "a=b",
        "-o",
        f"go-template-file={tmp_path / 'template'}",
    ]
    environment = os.environ | {"KUBECONFIG": os.devnull}
    return subprocess.run(command, input=json.dumps(OBJECT).encode(), capture_output=True, env=environment, timeout=60)


def operand(rng, depth):
    if depth and rng.random() < 0.4:
        return f"({pipeline(rng, depth - 1)})"
    return rng.choice(rng.choice([STRINGS, STRINGS, INTEGERS, OTHERS]))


def verb(rng):
    flags = "".join(rng.sample("-+0 ", rng.choice([0, 0, 1, 2])))
    size = rng.choice(["", "", "1", "7", "12"]) + rng.choice(["", "", ".", ".0", ".3"])
    return f"%{flags}{size}{rng.choice(['', '', '', '[1]'])}{rng.choice('vvssqdxXobct')}"


def pipeline(rng, depth):
    def operands(*counts):
        return " ".join(operand(rng, depth) for _ in range(rng.choice(counts)))

    return rng.choice(
        [
            lambda: operands(1),
            lambda: f"{rng.choice(['and', 'or', 'print', 'println', 'html', 'js', 'urlquery'])} {operands(1, 2, 3)}",
            lambda: f"{rng.choice(['not', 'len'])} {operands(1)}",
            lambda: f"{rng.choice(['eq', 'ne', 'lt', 'le', 'gt', 'ge'])} {operands(2, 2, 3)}",
            lambda: f"{rng.choice(['index', 'slice'])} {operands(1)} {rng.choice(['', '0', '1', '1 2', '`a`', '`q`'])}",
            lambda: f'printf "{verb(rng)}" {operands(1)}',
            lambda: f'printf "{verb(rng)}%%-{verb(rng)}" {operands(2)}',
            lambda: f"{operands(1)} | {rng.choice(['print 1', 'len', 'js | html', 'or 0', 'eq 1', 'printf `<%v>`'])}",
        ]
    )()


def statements(rng, depth, in_loop=False):
    def action(text):
        return rng.choice(["{{", "{{ ", "{{- ", "{{\n"]) + text + rng.choice(["}}", " }}", " -}}"])

    def block(word):
        loops = word == "range"
        value = rng.choice(["$.words", "$.none", "$.labels", "$.ports", "$.missing"]) if loops else pipeline(rng, 1)
        text = action(f"{word} {rng.choice(['', '$s := ', '$s = ', '$i, $s := ' if loops else ''])}{value}")
        text += statements(rng, depth - 1, in_loop or loops)
        if not loops and rng.random() < 0.3:
            text += action(f"else {word} {pipeline(rng, 1)}") + statements(rng, depth - 1, in_loop)
        if rng.random() < 0.5:
            text += action("else") + statements(rng, depth - 1, in_loop and not loops)
        return text + action("end")

    choices = [
        lambda: rng.choice([" a ", "\n", "{% x %}", "{# y #}", "\r\n\t", "} ", "{{/* }} */}}", " {{- /* c */ -}} "]),
        lambda: action(pipeline(rng, 2)),
        lambda: action(rng.choice(["$s", "$i", "."])),
        lambda: action(f"{rng.choice(['$s', '$i'])} {rng.choice([':=', '='])} {pipeline(rng, 1)}"),
    ]
    choices += [lambda: block(rng.choice(["if", "with", "range"]))] * (2 if depth else 0)
    choices += [lambda: action(rng.choice(["break", "continue"]))] * in_loop
    return "".join(rng.choice(choices)() for _ in range(rng.randint(1, 3)))


@pytest.mark.parametrize("seed", range(3))
def test_whatever_we_render_go_renders_alike(seed, tmp_path):
    rng = random.Random(seed)
    rendered = {}
    for number in range(900):
        body = statements(rng, 2) if number % 3 == 0 else f"{{{{ {pipeline(rng, 1)} }}}}"
        text = f'{{{{ $s := "s" }}}}{{{{ $i := 1 }}}}[{body}]'
        try:
            rendered[text] = Template(text, ANY).render(OBJECT)
        except TemplateError:
            continue
    assert len(rendered) > 300

    result = kubectl(SEPARATOR.join(rendered), tmp_path)
    assert result.returncode == 0, result.stderr.decode()[-200:]
    assert dict(zip(rendered, result.stdout.decode().split(SEPARATOR), strict=True)) == rendered


@pytest.mark.parametrize(
    "text",
    [
        "{{ if .yes }}",
        "{{ end }}",
        "{{ }}",
        "{{ .name",
        "{{ /* spaced */ }}",
        "{{ $x }}",
        "{{ if .yes }}{{ $x := 1 }}{{ end }}{{ $x }}",
        "{{ break }}",
        "{{ nil }}",
        "{{ 08 }}",
        '{{ "\\q" }}',
        "{{ upper .name }}",
        "{{ .name 1 }}",
        "{{ .name | .odd }}",
        "{{ .name.first }}",
        "{{ eq .name 1 }}",
        "{{ lt .yes .no }}",
        "{{ len 3 }}",
        "{{ index .words 3 }}",
        "{{ slice .name 3 1 }}",
        "{{ range .name }}{{ end }}",
    ],
)
def test_what_go_refuses_we_refuse(text, tmp_path):
    assert kubectl(text, tmp_path).returncode
    with pytest.raises(TemplateError):
        Template(text, ANY).render(OBJECT)
