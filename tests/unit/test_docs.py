"""What the pages show can be copied: manifests validate, programs run, commands parse and links lead somewhere."""

import contextlib
import itertools
import re
import shlex
import textwrap
from pathlib import Path
from urllib.parse import unquote

import click
import pytest
import yaml

from pulumi_jupyter.cli.main import jws
from pulumi_jupyter.crds.names import GROUP
from pulumi_jupyter.render.fleet import prepare
from tests.unit.manifests import HEAD
from tests.unit.programs import run_program

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    """By line number."""
    text = page.read_text()
    found = [each for each in FENCE.finditer(text) if each[2] == language]
    return {text.count("\n", 0, each.start()) + 2: textwrap.dedent(each[3]) for each in found}


def each_page(language=None):
    pages = sorted(page for page in PAGES if language is None or blocks(page, language))
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@contextlib.contextmanager
def at(page, line):
    try:
        yield
    except Exception as error:
        error.add_note(f"In the block at {page}:{line}")
        raise


def our_objects(block):
    documents = [each for each in yaml.safe_load_all(block) if isinstance(each, dict)]
    ours = [each for each in documents if GROUP in each.get("apiVersion", "")]
    return {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in ours}


@each_page("yaml")
def test_manifests_validate_with_the_templates_and_strategies_of_their_page(page, tmp_path):
    shared = {}
    for line, block in blocks(page, "yaml").items():
        with at(page, line):
            shared |= {key: each for key, each in our_objects(block).items() if key[0] != "Workspace"}
    for line, block in blocks(page, "yaml").items():
        if own := our_objects(block):
            others = yaml.safe_dump_all(each for key, each in shared.items() if key not in own)
            (tmp_path / page.name).write_text("\n" * (line - 1) + f"{block}---\n{others}")
            prepare([tmp_path / page.name])


@each_page("python")
def test_programs_run(page, tmp_path, monkeypatch):
    """A block may use the names of those above it. Config that it requires is set."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workspaces").mkdir()
    (tmp_path / "workspaces/one.yaml").write_text(HEAD)
    scope = {}
    for line, block in blocks(page, "python").items():
        config = dict.fromkeys(re.findall(r'\.require(?:_secret)?\("(\w+)"', block), "example")
        with at(page, line):
            code = compile("\n" * (line - 1) + block, page, "exec")
            run_program(code, config=config | {"manifests": "workspaces"}, scope=scope)


def jws_commands(block):
    for line in re.findall(r"^.*\bjws\b.*$", block.replace("\\\n", ""), re.MULTILINE):
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for word in words:
            if word.rpartition("/")[2] == "jws":
                yield list(itertools.takewhile(lambda each: each.strip("();<>|&"), words))


@each_page("sh")
def test_commands_parse(page, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)
    for line, block in blocks(page, "sh").items():
        for arguments in jws_commands(block):
            # --help and --version end the parse.
            with at(page, line), contextlib.suppress(click.exceptions.Exit):
                command, context = jws, jws.make_context("jws", list(arguments))
                while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
                    name, command, arguments = command.resolve_command(context, arguments)
                    context = command.make_context(name, list(arguments), context)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page()
def test_relative_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
