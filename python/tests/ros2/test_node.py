import signal

import pytest
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance
from diagnostic_msgs.msg import DiagnosticStatus
from live_cell import GOAL, pose
from rclpy.duration import Duration
from ros_peer import JOINTS, trajectory
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

Result = FollowJointTrajectory.Result
SUCCEEDED = (GoalStatus.STATUS_SUCCEEDED, Result.SUCCESSFUL, "")
CANCELLED = (GoalStatus.STATUS_CANCELED, Result.SUCCESSFUL, "the goal was cancelled")
LONG_MOVE = trajectory((10, pose(2.0)))


def assert_aborted(outcome, code, words):
    assert outcome[:2] == (GoalStatus.STATUS_ABORTED, code), outcome
    assert words in outcome[2]


def test_a_goal_with_its_joints_in_any_order_is_played_with_feedback(cell, peer):
    plan = trajectory((0, pose()), (2, GOAL[::-1]), names=JOINTS[::-1])
    for point in plan.points:
        point.velocities = point.accelerations = [0.0] * 7
    tolerances = [JointTolerance(name=name, position=0.05) for name in JOINTS]
    assert peer.run(plan, path_tolerance=tolerances, goal_tolerance=tolerances) == SUCCEEDED
    assert peer.positions() == pytest.approx(GOAL, abs=2e-3)
    assert peer.joints.name == JOINTS and len(peer.joints.effort) == 7

    times = [Duration.from_msg(it.desired.time_from_start).nanoseconds for it in peer.feedback]
    assert times == sorted(times) and times[-1] > 1e9
    fastest = max(peer.feedback, key=lambda it: it.actual.velocities[0])
    assert fastest.joint_names == JOINTS and fastest.actual.velocities[0] > 0.1
    assert fastest.error.positions[0] == fastest.desired.positions[0] - fastest.actual.positions[0]
    assert cell.node.end() == 0
    assert cell.end_safe() == pytest.approx(GOAL, abs=2e-3)


def test_a_goal_is_cancelled_and_another_is_replaced(cell, peer):
    cancelled = peer.send(LONG_MOVE)
    peer.until_moving()
    assert peer.wait(cancelled.cancel_goal_async()).goals_canceling
    assert peer.outcome(cancelled) == CANCELLED
    assert 0 < peer.positions()[0] < 1

    replaced = peer.send(trajectory((10, pose(-2.0))))
    peer.until("motion", lambda: peer.joints.velocity[0] < -0.03)
    replacement = peer.send(trajectory((1.5, pose(0.1, 0.1))))
    assert_aborted(peer.outcome(replaced), Result.INVALID_GOAL, "replaced")
    assert peer.outcome(replacement) == SUCCEEDED
    assert cell.node.end() == 0
    assert cell.end_safe() == pytest.approx(pose(0.1, 0.1), abs=2e-3)


def test_cancelling_an_older_goal_spares_the_newer_and_a_bad_goal_spares_the_older(peer):
    older = peer.send(LONG_MOVE)
    peer.until_moving()
    assert_aborted(peer.run(trajectory((3, pose(0.0, 2.0)))), Result.INVALID_GOAL, "joint_2")
    peer.feedback.clear()
    peer.until("the older to go on", lambda: len(peer.feedback) > 10)

    newer = peer.send(trajectory((1.5, pose(0.1))))
    peer.wait(older.cancel_goal_async())
    assert peer.outcome(older)[0] != GoalStatus.STATUS_SUCCEEDED
    assert peer.outcome(newer) == SUCCEEDED


def test_a_goal_through_a_zone_is_rejected_with_its_reason(cell, launch):
    cell.start(preset="heavy7-room")
    peer = launch()
    start = peer.positions()
    outcome = peer.run(trajectory((8, [2.6, *start[1:]])))
    assert_aborted(outcome, Result.INVALID_GOAL, "from the table")
    assert outcome[2].startswith("at ") and outcome[2].endswith("[clearance]")
    assert cell.node.end() == 0
    assert cell.end_safe() == pytest.approx(start, abs=1e-3)


def test_a_malformed_goal_is_aborted_with_its_code_and_its_reason(peer):
    here = (1, pose())
    stale, forceful, uneven = trajectory(here), trajectory(here), trajectory(here, (2, pose()))
    stale.header.stamp = (peer.node.get_clock().now() - Duration(seconds=2)).to_msg()
    forceful.points[0].effort = uneven.points[0].velocities = [0.0] * 7
    for plan, code, words in [
        (trajectory((1, pose()[:6]), names=JOINTS[:6]), Result.INVALID_JOINTS, "(missing: joint_7)"),
        (trajectory(here, names=[*JOINTS[:6], "wrist"]), Result.INVALID_JOINTS, "unknown: wrist; missing: joint_7"),
        (trajectory(here, names=[*JOINTS, "joint_1"]), Result.INVALID_JOINTS, "repeated: joint_1"),
        (trajectory(), Result.INVALID_GOAL, "needs points"),
        (trajectory((1, [0.0])), Result.INVALID_GOAL, "point 0 has 1 positions for 7 joints"),
        (trajectory(here, here), Result.INVALID_GOAL, "not after the one before"),
        (trajectory((1, pose(float("nan")))), Result.INVALID_GOAL, "finite"),
        (uneven, Result.INVALID_GOAL, "point 1 has 0 velocities"),
        (forceful, Result.INVALID_GOAL, "efforts"),
        (stale, Result.OLD_HEADER_TIMESTAMP, "s ago"),
    ]:
        assert_aborted(peer.run(plan), code, words)
    floating = MultiDOFJointTrajectory(points=[MultiDOFJointTrajectoryPoint()])
    for fields, code, words in [
        ({"goal_tolerance": [JointTolerance(name="wrist")]}, Result.INVALID_JOINTS, "wrist"),
        ({"path_tolerance": [JointTolerance(name="joint_1", position=-0.1)]}, Result.INVALID_GOAL, "-0.1"),
        ({"multi_dof_trajectory": floating}, Result.INVALID_GOAL, "multi-DOF"),
    ]:
        assert_aborted(peer.run(trajectory(here), **fields), code, words)


def test_a_stamp_in_the_future_delays_the_trajectory(peer):
    plan, clock = trajectory((0, pose()), (0.5, pose(0.02))), peer.node.get_clock()
    start = clock.now() + Duration(seconds=2)
    plan.header.stamp = start.to_msg()
    assert peer.run(plan) == SUCCEEDED
    assert clock.now() > start + Duration(seconds=0.4)


def test_tolerances_come_from_the_parameters_and_the_goal(cell, launch):
    cell.start()
    parameters = ["-p", "constraints.joint_1.trajectory:=1e-9", "-p", "constraints.goal_time:=0.2"]
    peer = launch("-r", "__node:=arm_controller", *parameters, controller="arm_controller")
    assert_aborted(peer.run(LONG_MOVE), Result.PATH_TOLERANCE_VIOLATED, "joint_1 has a position error")
    assert peer.positions()[0] < 1

    erased = [JointTolerance(name="joint_1", position=-1.0)]
    patient = Duration(seconds=30).to_msg()
    assert peer.run(trajectory((0.5, pose(0.02))), path_tolerance=erased, goal_time_tolerance=patient) == SUCCEEDED
    # That is finer than an encoder's count.
    unreachable = [JointTolerance(name="joint_1", position=1e-12)]
    outcome = peer.run(trajectory((0.5, pose(0.04))), path_tolerance=erased, goal_tolerance=unreachable)
    assert_aborted(outcome, Result.GOAL_TOLERANCE_VIOLATED, "0.2 s after the end, joint_1")
    steady = [JointTolerance(name="joint_1", position=-1.0, velocity=1e-9)]
    assert_aborted(peer.run(LONG_MOVE, path_tolerance=steady), Result.PATH_TOLERANCE_VIOLATED, "velocity error")


def test_the_topic_moves_the_arm_and_an_empty_message_stops_it(cell, peer):
    peer.topic.publish(trajectory((1, pose()), names=["wrist"]))
    cell.node.logged("a trajectory failed: .*unknown: wrist")
    peer.topic.publish(trajectory((1, pose(0.0, 0.05))))
    peer.until("arrival", lambda: abs(peer.joints.position[1] - 0.05) < 1e-3)

    goal = peer.send(LONG_MOVE)
    peer.until_moving()
    peer.topic.publish(trajectory(names=[]))
    assert_aborted(peer.outcome(goal), Result.INVALID_GOAL, "empty trajectory")
    peer.until("rest", lambda: abs(peer.joints.velocity[0]) < 1e-3)
    assert peer.positions()[0] < 1


def test_the_operators_override_and_stop_are_published(cell, peer):
    status = peer.until_status("idle")
    assert (status.level, status.hardware_id) == (DiagnosticStatus.OK, "heavy7")
    assert peer.controller.speed_scaling_factor == 1
    cell.operate("speed", "50")
    peer.until("the speed scale", lambda: peer.controller.speed_scaling_factor == 0.5)

    goal = peer.send(LONG_MOVE)
    peer.until_moving()
    cell.operate("stop")
    assert_aborted(peer.outcome(goal), Result.PATH_TOLERANCE_VIOLATED, "shut down")
    assert peer.until_status("shut down").level == DiagnosticStatus.ERROR
    assert_aborted(peer.run(LONG_MOVE), Result.INVALID_GOAL, "shut down")


def test_a_lost_supervisor_is_reported_and_reconnected(cell, peer):
    goal = peer.send(LONG_MOVE)
    peer.until_moving()
    cell.supervisor.end(signal.SIGKILL)
    assert_aborted(peer.outcome(goal), Result.PATH_TOLERANCE_VIOLATED, "connection")
    assert peer.until_status("no supervisor").level == DiagnosticStatus.ERROR
    assert_aborted(peer.run(LONG_MOVE), Result.INVALID_GOAL, "no supervisor")

    # After a crash it starts latched.
    cell.supervise()
    peer.until_status("shut down")
    cell.status_in("latched")
    cell.operate("reset")
    peer.until_status("idle")
    assert peer.run(trajectory((1.5, pose()))) == SUCCEEDED


def test_a_node_that_is_ended_aborts_its_goal_and_the_arm_rests(cell, peer):
    result = peer.send(LONG_MOVE).get_result_async()
    peer.until_moving()
    assert cell.node.end(signal.SIGTERM) == 0
    assert peer.wait(result).status == GoalStatus.STATUS_ABORTED
    assert 0 < cell.end_safe()[0] < 1
