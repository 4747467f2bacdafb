"""What can go wrong on a cluster."""

from pulumi_jupyter.crds.errors import JupyterError


class Refused(JupyterError):
    """Going on would lose data or take what is not ours. Nothing was changed."""


class ClusterError(JupyterError):
    """The API server did not do what was asked."""


class Unreachable(ClusterError):
    pass


class Transient(ClusterError):
    """Asking again may work."""

    retry_after = 0.0


class Forbidden(ClusterError):
    pass


class ProxyForbidden(Forbidden):
    """The caller may not use the API server's proxy to a Service."""


class NotFound(ClusterError):
    pass


class Conflict(ClusterError):
    """The object is not as it was read."""


class NoAnswer(JupyterError):
    """A workspace gave no usable answer."""


class TimedOut(NoAnswer):
    pass


class StartFailed(JupyterError):
    """A workspace cannot become available. `reason` goes into its Degraded condition."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Superseded(JupyterError):
    """Someone started or stopped the workspace while we waited for the opposite."""
