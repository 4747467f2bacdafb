"""The exception tree."""


class JupyterError(Exception):
    """Base of every error that we expect. Its text is written for the user."""
