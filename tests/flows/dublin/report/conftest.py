"""Results, which tests must leave as they are."""

import pytest

from tests.flows.dublin.report.counts import run_counts
from tests.flows.dublin.report.road import morning, run_road
from tests.flows.dublin.report.town import run_town


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    return run_town(tmp_path_factory.mktemp("town"))


@pytest.fixture(scope="session")
def road(tmp_path_factory):
    """Monday to Wednesday: a daily jam eastbound, and on the last day one westbound further on."""
    jams = [*map(morning, range(3)), (2, False, 2700, 3300, 7.5, 8)]
    return run_road(tmp_path_factory.mktemp("road"), range(3), jams)


@pytest.fixture(scope="session")
def counts(tmp_path_factory):
    return run_counts(tmp_path_factory.mktemp("counts"))
