"""The node: its action, its topic, and its connection to the supervisor.

rclpy's executor is polled from the asyncio loop, so that one thread runs everything and nothing needs a lock.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable

import rclpy.task
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from ..client import AsyncClient, connect_async
from ..errors import ArmwardenError
from .goal import Goal
from .publishers import Publishers
from .tolerances import Tolerances
from .tracking import Tracking
from .waypoints import GoalFailed, Result, Waypoints

POLL_PERIOD = 0.005  # s
RECONNECT_PERIOD = 1.0  # s
LINGER = 0.3  # s for the last results to go out, as the node ends


class TrajectoryController:
    """Plays ROS's trajectories through the supervisor, and publishes the arm's state."""

    def __init__(self) -> None:
        # The joints are not known before the welcome, so their `constraints` cannot be declared by name.
        self._node = Node("joint_trajectory_controller", automatically_declare_parameters_from_overrides=True)
        self._log = self._node.get_logger()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._publishers = Publishers(self._node)
        self._arm: AsyncClient | None = None
        self._outage = "not connected yet"  # why there is no `_arm`
        # Those that are not over, oldest first. The tasks are kept since asyncio holds them only weakly.
        self._goals: dict[Goal, asyncio.Task[None]] = {}
        self._by_id: dict[bytes, Goal] = {}
        self._node.create_subscription(JointTrajectory, "~/joint_trajectory", self._on_trajectory, 1)
        # ROS gives the rejection of a goal no reason. So each is accepted, and a bad one is aborted with its reason.
        self._server = ActionServer(
            self._node,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self._on_goal,
            cancel_callback=self._on_cancel,
        )

    async def run(self, address: str, tls: str | None, certificate: str, stop: asyncio.Event) -> None:
        """Serve until `stop` is set. Closing the connection then brings the arm to rest on its path."""
        connecting = asyncio.create_task(self._stay_connected(address, tls, certificate))
        await self._spin_until(lambda: stop.is_set() or connecting.done())
        connecting.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await connecting
        end = time.monotonic() + LINGER
        await self._spin_until(lambda: time.monotonic() > end)
        self._server.destroy()
        self._node.destroy_node()

    async def _spin_until(self, is_over: Callable[[], bool]) -> None:
        while not is_over():
            self._executor.spin_once(timeout_sec=0)
            await asyncio.sleep(POLL_PERIOD)

    async def _stay_connected(self, address: str, tls: str | None, certificate: str) -> None:
        while True:
            try:
                async with connect_async(address, tls, certificate=certificate) as arm:
                    self._log.info(f"in control of {arm.cell.name} at {address}")
                    if not arm.cell.trajectories:
                        self._log.warning("every goal will fail: the cell needs `trajectories = true` under [planner]")
                    self._arm, self._outage = arm, "the connection is closing"
                    await self._relay_states(arm)
            except ArmwardenError as error:
                if str(error) != self._outage:
                    self._log.error(f"no supervisor: {error}")
                self._outage = str(error)
                self._publishers.no_supervisor(f"no supervisor: {error}")
            finally:
                self._arm = None
            await asyncio.sleep(RECONNECT_PERIOD)

    async def _relay_states(self, arm: AsyncClient) -> None:
        state = arm.state
        while True:
            before, state = state, await arm.next_state()
            self._publishers.status(arm.cell, state)
            if state.q:
                tracking = Tracking(state, before, arm.cell.state_period)
                self._publishers.motion(arm.cell, tracking)
                for goal in self._goals:
                    goal.track(tracking)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        if not message.points:
            for goal in self._goals:
                goal.stop(GoalFailed(Result.INVALID_GOAL, "the goal was stopped by an empty trajectory"))
            return
        try:
            self._launch(Goal(*self._read(message)), self._log_failure)
        except GoalFailed as failure:
            self._log_failure(failure)

    async def _on_goal(self, handle: ServerGoalHandle) -> FollowJointTrajectory.Result:
        """It runs on rclpy's executor, where only rclpy's futures can be awaited."""
        outcome, goal_id = rclpy.task.Future(executor=self._executor), bytes(handle.goal_id.uuid)
        try:
            self._by_id[goal_id] = self._action_goal(handle)
        except GoalFailed as invalid:
            outcome.set_result(invalid)
        else:
            self._launch(self._by_id[goal_id], outcome.set_result)
        failure: GoalFailed | None = await outcome
        self._by_id.pop(goal_id, None)

        if failure is None:
            handle.succeed()
            return Result(error_code=Result.SUCCESSFUL)
        if handle.is_cancel_requested and failure.code == Result.INVALID_GOAL:
            handle.canceled()
            return Result(error_code=Result.SUCCESSFUL, error_string="the goal was cancelled")
        self._log_failure(failure)
        handle.abort()
        return Result(error_code=failure.code, error_string=failure.reason)

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if goal := self._by_id.get(bytes(handle.goal_id.uuid)):
            goal.stop()
        return CancelResponse.ACCEPT

    def _action_goal(self, handle: ServerGoalHandle) -> Goal:
        request = handle.request
        if handle.is_cancel_requested:
            raise GoalFailed(Result.INVALID_GOAL, "the goal was cancelled before it began")
        if request.multi_dof_trajectory.points:
            raise GoalFailed(Result.INVALID_GOAL, "the goal has a multi-DOF trajectory, and the arm has no such joint")
        arm, waypoints = self._read(request.trajectory)
        joints = arm.cell.joint_names

        def publish_feedback(tracking: Tracking) -> None:
            feedback = FollowJointTrajectory.Feedback(header=self._publishers.header(), joint_names=joints)
            feedback.desired, feedback.actual, feedback.error = tracking.points()
            handle.publish_feedback(feedback)

        return Goal(arm, waypoints, Tolerances.read(request, joints, self._node), publish_feedback)

    def _read(self, message: JointTrajectory) -> tuple[AsyncClient, Waypoints]:
        if self._arm is None:
            raise GoalFailed(Result.INVALID_GOAL, f"no supervisor: {self._outage}")
        now = 1e-9 * self._node.get_clock().now().nanoseconds
        return self._arm, Waypoints.read(message, self._arm.cell.joint_names, now)

    def _launch(self, goal: Goal, report: Callable[[GoalFailed | None], None]) -> None:
        async def run() -> None:
            try:
                await goal.run(is_newest=lambda: goal is next(reversed(self._goals)))
                report(None)
            except GoalFailed as failure:
                report(failure)
            finally:
                del self._goals[goal]

        self._goals[goal] = asyncio.create_task(run())

    def _log_failure(self, failure: GoalFailed | None) -> None:
        if failure:
            self._log.warning(f"a trajectory failed: {failure.reason}")
