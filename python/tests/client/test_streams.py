"""Timed setpoints and targets."""

import asyncio
import time

import numpy as np
import pytest
from live_cell import pose

import armwarden

TARGETS = {"planner.input": "targets"}


def smooth_move(start, way, steps):
    """Poses with the least jerk, in which the first joint turns by `way`."""
    s = np.linspace(0, 1, steps)
    return np.array(start) + np.outer(s**3 * (10 - 15 * s + 6 * s**2), pose(way))


def test_streams_of_different_periods_and_a_trajectory_follow_each_other(cell):
    cell.start()
    with armwarden.connect(cell.address, cell.tls) as arm:
        arm.execute([0.5], [pose(0.02)])
        for period, lead in [(0.02, 0.0), (0.1, 0.6)]:
            with arm.stream(period, lead) as send:
                for q in smooth_move(arm.state.q, 0.1, round(1.5 / period)):
                    send(q)
            assert arm.state.mode == "idle"
    assert cell.end_safe() == pytest.approx(pose(0.22), abs=3e-3)


def test_a_bad_setpoint_ends_its_stream_with_its_time_and_does_not_latch(cell):
    cell.start()
    with armwarden.connect(cell.address, cell.tls) as arm:
        with pytest.raises(armwarden.Rejected) as rejected, arm.stream(0.1) as send:
            poses = smooth_move(arm.state.q, 0.3, 30)
            poses[10, 1] = 3.0
            for q in poses:
                send(q)
        error = rejected.value
        assert (error.t, error.joint, error.rule) == (pytest.approx(1.0), "joint_2", "position")
        assert arm.wait_for(lambda state: not state.is_busy).mode == "idle"


@pytest.mark.parametrize("scheme", ["tls", "tcp"])
def test_ctrl_c_in_a_moving_stream_brakes_and_does_not_latch(cell, scheme):
    cell.start(address=f"{scheme}://127.0.0.1:0")
    with pytest.raises(KeyboardInterrupt), armwarden.connect(cell.address, cell.tls) as arm, arm.stream(0.1) as send:
        for q in smooth_move(arm.state.q, 1.0, 60):
            send(q)
            if arm.state.v[0] > 0.03:
                raise KeyboardInterrupt
    assert 0 < cell.end_safe()[0] < 0.5


def test_targets_and_a_chunk_are_followed(cell):
    async def plan():
        async with armwarden.connect_async(cell.address, cell.tls) as arm:
            for q in smooth_move((await arm.enable()).q, 0.1, 50):
                await arm.follow(q)
                await arm.next_state()
            await arm.follow(smooth_move(pose(0.1), 0.1, 20), period=0.05)
            await arm.wait_for(lambda state: abs(state.q[0] - 0.2) < 1e-3 and abs(state.v[0]) < 1e-3)
            await arm.finish()

    cell.start(settings=TARGETS)
    asyncio.run(plan())
    assert cell.end_safe() == pytest.approx(pose(0.2), abs=3e-3)


def test_a_target_that_jumps_is_raised_once_and_five_shut_the_arm_down(cell):
    cell.start(settings=TARGETS)
    with armwarden.connect(cell.address, cell.tls) as arm:
        arm.follow(pose())
        made = time.monotonic()
        with pytest.raises(armwarden.Rejected) as rejected:
            arm.follow(pose(2.0), t=made)
            while True:
                arm.follow(arm.next_state().sent)
        assert (rejected.value.t, rejected.value.joint, rejected.value.rule) == (made, "joint_1", "jump")
        arm.follow(pose())

        with pytest.raises(armwarden.Shutdown, match=r"\[violations-in-a-row\]"):
            while True:
                try:
                    arm.follow(pose(2.0))
                except (armwarden.Rejected, armwarden.Refused):
                    arm.next_state()


def test_a_loop_that_never_waits_is_held_to_the_rate_limit(cell):
    cell.start(settings=TARGETS)
    with armwarden.connect(cell.address, cell.tls) as arm:
        began = time.monotonic()
        for _ in range(6000):
            arm.follow(pose())
        assert time.monotonic() - began > 2.5
        assert arm.finish().mode == "idle"
