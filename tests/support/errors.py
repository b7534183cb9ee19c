"""Expecting an RPC to be refused."""

from contextlib import contextmanager
from types import SimpleNamespace

import grpc
import pytest


@contextmanager
def refused(code_name, contains=""):
    """Afterwards, the yielded object has the refusal's `.details` and the `.error` itself."""
    __tracebackhide__ = True
    refusal = SimpleNamespace(details=None, error=None)
    with pytest.raises(grpc.RpcError) as caught:
        yield refusal
    refusal.error, refusal.details = caught.value, caught.value.details()
    code = caught.value.code().name
    assert code == code_name, f"expected {code_name}, got {code}: {refusal.details}"
    assert contains in refusal.details, f"{contains!r} is not in {refusal.details!r}"
