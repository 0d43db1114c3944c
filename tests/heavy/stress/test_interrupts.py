"""Ctrl-C stops a long call."""

import pytest

from support.capped import capped
from support.long_calls import JOBS


@pytest.mark.parametrize("name", JOBS)
def test_interrupted(name):
    # A call that never looks for signals lets a handler run only before it and after it.
    outcome = capped(JOBS[name], seconds=20, interrupt_at=3)
    assert isinstance(outcome.result, KeyboardInterrupt)
