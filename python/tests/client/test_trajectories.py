import asyncio
import json
import os
import signal
import threading

import numpy as np
import pytest
from live_cell import GOAL, pose

import armwarden
from armwarden.connection import LONGEST_LINE
from armwarden.trajectory import parts


@pytest.fixture
def arm(cell):
    cell.start()
    with armwarden.connect(cell.address, cell.tls) as arm:
        yield arm


def is_moving(state):
    return abs(state.v[0]) > 0.03


def cosine_move(goal, seconds, count):
    """Times, positions, speeds and accelerations, as numpy arrays."""
    t, rate = np.linspace(0, seconds, count), np.pi / seconds
    shares = [1 - np.cos(rate * t), rate * np.sin(rate * t), rate**2 * np.cos(rate * t)]
    return t, *(np.outer(share / 2, goal) for share in shares)


def test_the_longest_trajectory_goes_in_parts_and_ends_on_its_goal(cell, arm):
    state = arm.execute(*cosine_move(GOAL, 2.0, 100_000))
    assert state.sent == pytest.approx(GOAL, abs=1e-4)
    assert arm.finish().mode == "idle"
    assert cell.end_safe() == pytest.approx(GOAL, abs=2e-3)


@pytest.mark.parametrize("joints", [1, 12])
def test_a_part_fits_a_line_even_with_the_longest_numbers(joints):
    longest = -1.2345678901234567e-300
    rows = [[longest] * joints] * 2000
    lines = list(parts(joints, [longest] * 2000, q=rows, v=rows, a=rows))
    assert sum(len(line["points"]) for line in lines) == 2000
    for line in lines:
        assert len(json.dumps({"type": "trajectory", "seq": 2**64} | line, separators=(",", ":"))) < LONGEST_LINE


def test_a_trajectory_that_just_fills_its_part_is_played(arm):
    count = len(next(parts(7, range(1000), q=[pose()] * 1000))["points"])
    t, q, _, _ = cosine_move(pose(0.05), 0.6, count)
    assert arm.execute(t.astype(np.float32), q.astype(np.float32)).sent == pytest.approx(pose(0.05), abs=1e-4)


def test_a_bad_trajectory_says_why_and_moves_nothing(cell, arm):
    with pytest.raises(armwarden.Rejected) as rejected:
        arm.execute([1, 4], [pose(0.1), pose(0.1, 2.0)])
    error = rejected.value
    assert (error.t, error.joint, error.rule, error.value) == (4, "joint_2", "position", 2)
    assert error.limit == pytest.approx(1.55, abs=1e-3)

    for t, q, kind, words in [
        ([1], [[0, 0]], armwarden.Refused, r"has 2 values.*\[length\]"),
        ([2, 1] * 500, [pose()] * 1000, armwarden.Refused, "waypoint 1: its `t` is not after"),
        ([], [], armwarden.Refused, "needs a waypoint"),
        ([1, 2], [pose()], ValueError, "2 times, and `q` has 1 rows"),
        ([1], [pose(float("nan"))], ValueError, "finite"),
    ]:
        with pytest.raises(kind, match=words):
            arm.execute(t, q)
    arm.finish()
    assert cell.end_safe() == pytest.approx(pose(), abs=1e-3)


def test_a_cell_refuses_what_it_does_not_take(cell):
    cell.start(settings={"planner.trajectories": False})
    with armwarden.connect(cell.address, cell.tls) as arm:
        with pytest.raises(armwarden.Refused, match=r"\[kind\]"):
            arm.execute([1], [pose()])
        with pytest.raises(armwarden.Refused, match=r"\[kind\]"):
            arm.follow(pose())
            arm.finish()
        with pytest.raises(armwarden.Refused, match=r"\[period\]"):
            arm.enable(period=1)


def test_a_trajectory_is_paused_slowed_and_resumed(arm):
    arm.pause()
    execution = arm.start([1.5], [pose(0.2)])
    assert execution.seconds == pytest.approx(1.5, abs=0.5)
    paused = arm.wait_for(lambda state: state.trajectory and state.trajectory.phase == "paused")
    assert paused.trajectory.seq == execution.seq
    with pytest.raises(ValueError, match="0 to 1"):
        arm.override(50)
    arm.override(0.5)
    arm.resume()
    end = execution.wait()
    assert end.speed_scale == 0.5 and end.t - paused.t > 2.5
    assert end.sent == pytest.approx(pose(0.2), abs=1e-4)


def test_a_trajectory_is_replaced_and_cancelled(cell, arm):
    first = arm.start([10], [pose(2.0)])
    arm.wait_for(is_moving)
    second = arm.start([10], [pose(-2.0)])
    with pytest.raises(armwarden.Cancelled):
        first.wait()
    arm.wait_for(lambda state: state.v[0] < -0.03)
    arm.cancel()
    with pytest.raises(armwarden.Cancelled):
        second.wait()
    arm.finish()
    assert abs(cell.end_safe()[0]) < 1


def test_a_disable_aborts_and_an_operators_stop_is_a_shutdown_until_the_reset(cell, arm):
    execution = arm.start([10], [pose(2.0)])
    assert arm.disable().mode == "idle"
    with pytest.raises(armwarden.Aborted):
        execution.wait()

    execution = arm.start([10], [pose(2.0)])
    cell.operate("stop")
    with pytest.raises(armwarden.Shutdown) as shutdown:
        execution.wait()
    assert "operator" in shutdown.value.cause
    with pytest.raises(armwarden.Shutdown):
        arm.execute([1], [pose()])
    cell.status_in("latched")
    cell.operate("reset")
    arm.wait_for(lambda state: state.mode == "idle")
    assert arm.execute([1], [pose(0.05)]).sent == pytest.approx(pose(0.05), abs=1e-4)


def test_ctrl_c_cancels_the_trajectory(arm):
    def interrupt():
        arm.wait_for(is_moving)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell has a job in the background ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        arm.execute([10], [pose(2.0)])
    assert arm.wait_for(lambda state: not state.trajectory).q[0] < 1


def test_asyncio_cancels_an_upload_and_a_task_and_leaving_stops_the_arm(cell):
    async def plan():
        async with armwarden.connect_async(cell.address, cell.tls) as arm:
            await arm.enable()
            uploading = asyncio.create_task(arm.execute(*cosine_move(GOAL, 2.0, 50_000)))
            await asyncio.sleep(0)
            await arm.cancel()
            with pytest.raises(armwarden.Cancelled, match="before all of it was sent"):
                await uploading

            playing = asyncio.create_task(arm.execute([10], [pose(2.0)]))
            await arm.wait_for(is_moving)
            playing.cancel()
            await arm.wait_for(lambda state: not state.trajectory)

            await arm.start([10], [pose(2.0)])
            await arm.wait_for(is_moving)

    cell.start()
    asyncio.run(plan())
    assert 0 < cell.end_safe()[0] < 1
