import pytest

from pulumi_jupyter.crds.errors import InvalidManifest
from pulumi_jupyter.render.fleet import prepare

STRATEGY = """\
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceAccessStrategy
metadata: {name: %s, namespace: jupyter-k8s-shared}
spec:
  displayName: S
  accessURLTemplate: '%s'
  accessResourceTemplates:
    - apiVersion: v1
      kind: ConfigMap
      namePrefix: %s
      template: |
        data:
          a: %s
"""
WORKSPACE = """\
apiVersion: workspace.jupyter.org/v1alpha1
kind: Workspace
metadata: {name: %s, namespace: %s}
spec:
  accessStrategy: {name: %s, namespace: jupyter-k8s-shared}
"""


def strategy(name="s", *, url="", value="x"):
    return STRATEGY % (name, url, name, value)


def workspace(name, namespace="ml", strategy="s"):
    return WORKSPACE % (name, namespace, strategy)


@pytest.fixture
def prepared(tmp_path):
    def run(*documents):
        (tmp_path / "all.yaml").write_text("---\n".join(documents))
        return prepare([tmp_path])

    return run


@pytest.fixture
def mistakes(prepared):
    def run(*documents):
        with pytest.raises(InvalidManifest) as refused:
            prepared(*documents)
        return refused.value.mistakes

    return run


@pytest.mark.parametrize("users", [0, 3])
def test_a_bad_template_is_named_once_at_its_line_in_the_file(mistakes, users):
    (mistake,) = mistakes(strategy(value="{{ .Workspace.Nam }}"), *(workspace(f"w{n}") for n in range(users)))
    assert (mistake.line, mistake.field) == (13, "spec.accessResourceTemplates[0].template")
    assert mistake.message.startswith("line 2, column 19: ")


def test_a_template_that_fails_for_some_says_for_whom(mistakes):
    (mistake,) = mistakes(strategy(value="{{ slice .Workspace.Name 3 }}"), *map(workspace, ["ana", "bo", "cy"]))
    assert mistake.message.endswith("(for ml/bo and 1 more)")


def test_a_runaway_template_is_tried_once(mistakes):
    (mistake,) = mistakes(strategy(value='{{ printf "%9999d" 1 }}'), workspace("ana"), workspace("bo"))
    assert mistake.message.endswith("(for ml/ana)")


def test_mistakes_of_loading_and_of_rendering_come_together(mistakes):
    found = mistakes(strategy(value="{{ end }}"), workspace("Ana"))
    assert [mistake.field for mistake in found] == ["spec.accessResourceTemplates[0].template", "metadata.name"]


def test_names_that_collide_in_a_namespace_are_refused(prepared, mistakes):
    shared = [strategy("a"), strategy("a-b"), workspace("b-c", strategy="a")]
    (mistake,) = mistakes(*shared, workspace("c", strategy="a-b"))
    assert '"a-b-c"' in mistake.message
    assert "ml/b-c" in mistake.message
    assert len(prepared(*shared, workspace("c", "bio", "a-b")).workspaces) == 2


def test_two_workspaces_cannot_have_one_url(mistakes):
    by_name = strategy(url="https://{{ .Workspace.Name }}.example.org/")
    (mistake,) = mistakes(by_name, workspace("ana", "ml"), workspace("ana", "bio"))
    assert "https://ana.example.org/ is also that of ml/ana" in mistake.message


@pytest.mark.parametrize("path", ["", "{{ .Workspace.Name }}-{{ .Workspace.UID }}"])
def test_a_portal_or_a_url_that_is_known_later_is_no_collision(prepared, path):
    result = prepared(strategy(url=f"https://example.org/{path}"), workspace("ana", "ml"), workspace("ana", "bio"))
    assert len(result.workspaces) == 2
