import pytest
from mcp import Client

from review_memory.mcp_server.server import build_server


@pytest.fixture(params=["legacy", "auto"], ids=["2025-11-25", "2026-07-28"])
def connect(request, clone):
    """A client of either protocol generation."""

    def connected(allowed=(), **options):
        return Client(build_server(clone.root, allowed), mode=request.param, **options)

    return connected
