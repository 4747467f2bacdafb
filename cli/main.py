"""The `jws` command."""

import click


@click.group()
def jws() -> None:
    """Jupyter workspaces on Kubernetes."""
