"""The models as programs import them: Pulumi prints a wrong argument without a traceback."""

import pulumi

from pulumi_jupyter.crds.errors import InvalidManifest
from pulumi_jupyter.crds.model import Model
from pulumi_jupyter.crds.strategy import WorkspaceAccessStrategy as WorkspaceAccessStrategy
from pulumi_jupyter.crds.strategy import WorkspaceAccessStrategySpec as WorkspaceAccessStrategySpec
from pulumi_jupyter.crds.template import WorkspaceTemplate as WorkspaceTemplate
from pulumi_jupyter.crds.template import WorkspaceTemplateSpec as WorkspaceTemplateSpec
from pulumi_jupyter.crds.workspace import WorkspaceSpec as WorkspaceSpec


class InvalidArguments(InvalidManifest, pulumi.RunError):
    pass


Model._invalid = InvalidArguments
