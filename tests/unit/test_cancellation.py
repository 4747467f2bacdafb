"""A refusal makes the engine cancel other registrations. Only a race shows that on a cluster."""

from types import SimpleNamespace

import grpc
import pulumi
import pytest
from pulumi.runtime import resource

from tests.unit.programs import run_program


@pytest.mark.parametrize(("details", "is_plain"), [("context canceled", True), ("duplicate resource URN", False)])
def test_only_a_cancelled_registration_loses_its_traceback(details, is_plain):
    run_program("jupyter.Workspace('ana')")
    error = SimpleNamespace(code=lambda: grpc.StatusCode.UNKNOWN, details=lambda: details)
    with pytest.raises(Exception, match="cut short" if is_plain else details) as raised:
        resource.handle_grpc_error(error)
    assert isinstance(raised.value, pulumi.RunError) == is_plain
