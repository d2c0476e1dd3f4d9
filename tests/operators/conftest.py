import pytest

from operators.columns import growing
from operators.kernels import frames, inertia


@pytest.fixture(autouse=True)
def as_if_large(request, monkeypatch):
    """Large inputs take other paths. On odd seeds, the oracles' small ones take those too."""
    if hasattr(request.node, "callspec") and request.node.callspec.params.get("seed", 0) % 2:
        monkeypatch.setattr(growing, "_FEW_ROWS", 1)
        monkeypatch.setattr(frames, "_MANY_ROWS", 1)
        monkeypatch.setattr(inertia, "_FEW", -(10**9))
