"""A goal's tolerances, with the defaults that the node's parameters give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance
from rclpy.node import Node

from .waypoints import GoalFailed, Result, seconds

STOPPED_VELOCITY = 0.01  # rad/s or m/s, as in the trajectory controller
GOAL_TIME = 5.0  # s. The trajectory controller's default is to wait for ever, which would hide a joint that is stuck.


@dataclass(frozen=True)
class Bounds:
    """The greatest position and velocity error of each joint. One that is not checked is infinite."""

    joints: list[str]
    position: list[float]
    velocity: list[float]

    def overridden(self, stated: Sequence[JointTolerance]) -> "Bounds":
        position, velocity = list(self.position), list(self.velocity)
        for tolerance in stated:
            if tolerance.name not in self.joints:
                raise GoalFailed(Result.INVALID_JOINTS, f"a tolerance is for the unknown joint {tolerance.name!r}")
            index = self.joints.index(tolerance.name)
            position[index] = _resolve(tolerance.position, position[index])
            velocity[index] = _resolve(tolerance.velocity, velocity[index])
        return Bounds(self.joints, position, velocity)

    def violation(self, positions: Sequence[float], velocities: Sequence[float]) -> str | None:
        """The first of these errors that is too great, in words."""
        for kind, errors, bounds in (("position", positions, self.position), ("velocity", velocities, self.velocity)):
            for joint, error, bound in zip(self.joints, errors, bounds):
                if abs(error) > bound:
                    return f"{joint} has a {kind} error of {error:.3g} (tolerance {bound:.3g})"
        return None


@dataclass(frozen=True)
class Tolerances:
    path: Bounds
    goal: Bounds
    goal_time: float
    """The seconds that the arm has to meet `goal`, once the last pose has been sent."""

    @classmethod
    def read(cls, request: FollowJointTrajectory.Goal, joints: list[str], node: Node) -> "Tolerances":
        def constraint(name: str, default: float = 0.0) -> float:
            """As in the trajectory controller, a parameter of zero is no limit."""
            name = f"constraints.{name}"
            value = node.get_parameter(name).value if node.has_parameter(name) else default
            if not isinstance(value, int | float):
                raise GoalFailed(Result.INVALID_GOAL, f"the node's parameter {name} is {value!r}, and not a number")
            return value if value > 0 else math.inf

        stopped = constraint("stopped_velocity_tolerance", STOPPED_VELOCITY)
        path = Bounds(joints, [constraint(f"{joint}.trajectory") for joint in joints], [math.inf] * len(joints))
        goal = Bounds(joints, [constraint(f"{joint}.goal") for joint in joints], [stopped] * len(joints))
        goal_time = _resolve(seconds(request.goal_time_tolerance), constraint("goal_time", GOAL_TIME))
        return cls(path.overridden(request.path_tolerance), goal.overridden(request.goal_tolerance), goal_time)


def _resolve(stated: float, default: float) -> float:
    """control_msgs gives 0 the meaning of the default, and -1 that of no limit."""
    if stated > 0:
        return stated
    if stated not in (0, -1):
        raise GoalFailed(Result.INVALID_GOAL, f"a tolerance is positive, 0 or -1, and not {stated}")
    return default if stated == 0 else math.inf
