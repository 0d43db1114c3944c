"""A million of anything takes linear time and memory. Quadratic time would take hours."""

import pytest

from support.capped import capped
from support.shapes import JOBS

COUNT = 1_000_000


@pytest.mark.parametrize("name", JOBS)
def test_a_million(name):
    outcome = capped(lambda: JOBS[name](COUNT))
    assert outcome.result == COUNT
    assert outcome.memory < 2000 * COUNT
