import os
from pathlib import Path

import pytest
from filelock import FileLock

pytest.register_assert_rewrite("tests.cluster.harness")

from tests.cluster.harness import Stack, platform_stack  # noqa: E402


@pytest.fixture(scope="session")
def platform():
    assert "SANDBOX_URL" in os.environ, 'These tests need the sandbox: eval "$(sandbox/up)"'
    folder = Path(os.environ["SANDBOX_DIR"], "run/test-platform")
    with FileLock(f"{folder}.lock"):
        made = platform_stack(folder)
        made.up(flags=["--refresh"])
    return made


def _stacks(tmp_path_factory):
    made = []

    def new(**options):
        made.append(Stack(tmp_path_factory.mktemp("stack"), **options))
        return made[-1]

    yield new
    for each in made:
        each.remove()


@pytest.fixture
def new_stack(platform, tmp_path_factory):
    yield from _stacks(tmp_path_factory)


@pytest.fixture(scope="module")
def new_module_stack(platform, tmp_path_factory):
    yield from _stacks(tmp_path_factory)


@pytest.fixture
def stack(new_stack):
    return new_stack()
