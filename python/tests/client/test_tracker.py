import asyncio
import shutil
import socket
import time
from urllib.parse import urlsplit

import pytest
from live_cell import TIMEOUT, pose, wait_for

import armwarden
from armwarden.transport import tls_context


def test_a_certificate_opens_only_the_port_of_its_own_role(cell):
    cell.start_with_tracker()
    cell.run("certify", "cell", "--planner", "tracker")
    # Each trusts the other port's server, so that it is the supervisor that refuses.
    planners = shutil.copytree(cell.tls, cell.folder / "planners")
    trackers = shutil.copytree(cell.tracker_tls, cell.folder / "trackers")
    shutil.copy(cell.tracker_tls / "ca.pem", planners)
    shutil.copy(cell.tls / "ca.pem", trackers)

    with pytest.raises(armwarden.Disconnected):
        armwarden.Tracker(cell.tracker_address, planners)
    cell.supervisor.logged("was not issued by this cell to a tracker")
    with pytest.raises(armwarden.Disconnected), armwarden.connect(cell.address, trackers, certificate="tracker"):
        pass
    cell.supervisor.logged("was not issued by this cell to a planner")
    with pytest.raises(ValueError, match="is not tls://HOST:PORT"):
        armwarden.Tracker("tcp://127.0.0.1:1", cell.tracker_tls)


def test_bad_lines_are_refused_and_a_frozen_tracker_gains_nothing_by_connecting_again(cell):
    cell.start_with_tracker()
    person = [([5, 0, 0], [5, 0, 1.8], 0.3)]

    def assert_refused(code, words, report, *arguments, **fields):
        with pytest.raises(armwarden.Refused, match=words) as refused:
            report(*arguments, **fields)
        assert refused.value.code == code

    with armwarden.Tracker(cell.tracker_address, cell.tracker_tls) as tracker:
        for code, words, report, *arguments in [
            ("clock", "synchronise the clocks.* in the future", tracker.points, time.time() + 600, []),
            ("clock", "Unix seconds.* old", tracker.points, 12.5, []),
            ("length", "at most 16 capsules", tracker.capsules, time.time(), 17 * person),
            ("malformed", "within 1000 m", tracker.points, time.time(), [[1e300, 0]]),
            ("malformed", "length 3", tracker.points, time.time(), [[1, 2, 3]]),
            ("oversized", "at most", tracker.blind, time.time(), 300_000 * "?"),
        ]:
            assert_refused(code, words, report, *arguments)
        tracker.points(time.time(), [[-100 - n / 7, -100 - n / 9] for n in range(4096)])
        assert_refused("malformed", "exactly one of", tracker._ask, type="report", t=1, points=[], blind="")
        assert_refused("malformed", "missing field `t`", tracker._ask, type="report", points=[])
        assert_refused("unknown-field", "people", tracker._ask, type="report", t=1, people=[])
        assert_refused("unknown-type", "enable", tracker._ask, type="enable")
        tracker.capsules(measured := time.time(), person)
        assert_refused("frozen", "not later", tracker.points, measured, [])
    with armwarden.Tracker(cell.tracker_address, cell.tracker_tls) as tracker:
        assert_refused("frozen", "repeats", tracker.capsules, time.time(), person)
        tracker.blind(0, "fog\n\x1b[2J")
    cell.supervisor.logged("refused a tracker's line: synchronise the clocks")
    cell.supervisor.logged(r'the tracker is blind: "fog  \[2J"')


def test_a_silent_tracker_is_a_protective_stop_and_makes_way_for_its_successor(cell):
    cell.start_with_tracker()
    url = urlsplit(cell.tracker_address)

    def successor():
        try:
            return armwarden.Tracker(cell.tracker_address, cell.tracker_tls)
        except armwarden.Refused as refusal:
            assert refusal.code == "occupied"

    context = tls_context(cell.tracker_tls, "tracker")
    with (
        armwarden.connect(cell.address, cell.tls) as arm,
        context.wrap_socket(socket.create_connection((url.hostname, url.port)), server_hostname=url.hostname) as dead,
    ):
        dead.sendall(b'{"type": "hello", "version": 1}\n{"type": "report", "t": %f, "points": []}\n' % time.time())
        arm.wait_for(lambda state: "restart" in state.protective_stop, TIMEOUT)
        assert arm.wait_for(lambda state: "silent" in state.protective_stop, TIMEOUT).speed_scale == 0
        with wait_for("the port", successor) as tracker:
            cell.supervisor.logged("lost control: no report was accepted")

            def restarted():
                tracker.capsules(time.time(), [])
                cell.operate("restart")
                return not arm.next_state().protective_stop

            wait_for("the restart", restarted)
    assert cell.status()["shutdowns"] == 0


def test_a_planner_waits_out_a_protective_stop_and_may_cancel_meanwhile(cell, monkeypatch):
    cell.start_with_tracker()

    async def plan():
        async with armwarden.connect_async(cell.address, cell.tls) as arm:
            starting = asyncio.create_task(arm.start([1], [pose(0.1)]))
            await arm.next_state()
            await arm.cancel()
            with pytest.raises(armwarden.Cancelled):
                await starting

            with monkeypatch.context() as patch:
                patch.setattr(armwarden.client, "ENABLE_TIMEOUT", 0)
                enabling, began = asyncio.create_task(arm.enable()), arm.state.t
                await arm.wait_for(lambda state: state.t > began + 0.2)
            with armwarden.Tracker(cell.tracker_address, cell.tracker_tls) as tracker:
                while not enabling.done():
                    tracker.points(time.time(), [])
                    if (await arm.next_state()).protective_stop:
                        cell.operate("restart")
            assert (await enabling).is_enabled

    asyncio.run(plan())
