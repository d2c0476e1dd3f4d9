import pytest

from operators.columns import growing
from operators.engine.folding import holdings
from operators.graph.nodes import Separable
from operators.kernels import frames, inertia
from operators.rules.stepwise import Sequential


@pytest.fixture(autouse=True)
def as_if_large(request, monkeypatch):
    """Large inputs take other paths. On odd seeds, the oracles' small ones take those too."""
    if hasattr(request.node, "callspec") and request.node.callspec.params.get("seed", 0) % 2:
        monkeypatch.setattr(growing, "_FEW_ROWS", 1)
        monkeypatch.setattr(frames, "_MANY_ROWS", 1)
        monkeypatch.setattr(holdings, "_FEW_PIECES", 0)
        monkeypatch.setattr(inertia, "_FEW", -(10**9))
        monkeypatch.setattr(Separable, "few", 0)
        monkeypatch.setattr(Sequential, "few", 0)
