from pathlib import Path

import pytest

from liffey.runtime import process

# The tests run side by side, so each keeps to one core.
process.prepare(threads=1)

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The reference cases and samples, which are kept beside the project and not in it."""
    if not (SHARED / "cases").is_dir():
        pytest.skip("the reference cases are not in ../shared")
    return SHARED
