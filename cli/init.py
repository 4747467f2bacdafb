"""jws init."""

import click


@click.command()
def init() -> None:
    """Write a small Pulumi project."""
