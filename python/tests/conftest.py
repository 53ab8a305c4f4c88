import faulthandler
import signal

import pytest
from live_cell import TIMEOUT, LiveCell


@pytest.fixture
def cell(tmp_path):
    """A cell that the test starts."""
    with LiveCell(tmp_path) as cell:
        yield cell


@pytest.fixture(autouse=True)
def time_limit():
    """Fails a test that hangs, in a way that still ends its processes."""

    def fail(*_):
        faulthandler.dump_traceback()
        pytest.fail("the test hangs")

    signal.signal(signal.SIGALRM, fail)
    signal.alarm(2 * TIMEOUT)
    yield
    signal.alarm(0)
