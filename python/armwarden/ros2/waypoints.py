"""Reading a JointTrajectory message."""

from dataclasses import dataclass

from builtin_interfaces.msg import Duration, Time
from control_msgs.action import FollowJointTrajectory
from trajectory_msgs.msg import JointTrajectory

Result = FollowJointTrajectory.Result

# A stamp from so many seconds ago up to so many ahead means now: it is the sender's `now()`, a delivery later or on a
# clock that is a little off.
LATEST_START = 0.5
SHORTEST_DELAY = 0.02


@dataclass(eq=False)
class GoalFailed(Exception):
    """Why a goal is aborted. `code` is one of the action's result codes."""

    code: int
    reason: str


@dataclass(frozen=True)
class Waypoints:
    """A trajectory as the client takes it: in the cell's order of joints, and timed from now."""

    t: list[float]
    q: list[list[float]]
    v: list[list[float]] | None
    a: list[list[float]] | None

    @classmethod
    def read(cls, message: JointTrajectory, joints: list[str], now: float) -> "Waypoints":
        """For a cell with these `joints`, at the ROS time `now` in s. The supervisor checks the numbers."""
        order = _order(message.joint_names, joints)
        positions = _column(message, "positions", order)
        if positions is None:
            raise GoalFailed(Result.INVALID_GOAL, "a trajectory needs points with positions")
        if any(point.effort for point in message.points):
            raise GoalFailed(Result.INVALID_GOAL, "the points have efforts, and this controller commands positions")
        times = [seconds(point.time_from_start) for point in message.points]
        delay = _delay(seconds(message.header.stamp), times[-1], now)
        velocities, accelerations = (_column(message, field, order) for field in ("velocities", "accelerations"))
        return cls([delay + t for t in times], positions, velocities, accelerations)


def seconds(time: Time | Duration) -> float:
    return float(time.sec + 1e-9 * time.nanosec)


def _order(names: list[str], joints: list[str]) -> list[int]:
    """Where each of the cell's joints is among the message's `names`."""
    problems = {
        "unknown": [name for name in names if name not in joints],
        "missing": [joint for joint in joints if joint not in names],
        "repeated": [joint for joint in joints if names.count(joint) > 1],
    }
    if found := "; ".join(f"{kind}: {', '.join(which)}" for kind, which in problems.items() if which):
        raise GoalFailed(Result.INVALID_JOINTS, f"a trajectory must name each of the arm's joints once ({found})")
    return [names.index(joint) for joint in joints]


def _column(message: JointTrajectory, field: str, order: list[int]) -> list[list[float]] | None:
    """That field of every point, or None if no point has it."""
    rows = [getattr(point, field) for point in message.points]
    if not any(rows):
        return None
    for index, row in enumerate(rows):
        if len(row) != len(order):
            raise GoalFailed(Result.INVALID_GOAL, f"point {index} has {len(row)} {field} for {len(order)} joints")
    return [[row[column] for column in order] for row in rows]


def _delay(stamp: float, duration: float, now: float) -> float:
    """The seconds until a trajectory starts. A stamp of zero means now."""
    if stamp == 0:
        return 0.0
    # The trajectory controller would jump into the middle of a late one, which a heavy arm cannot.
    if now - stamp > min(LATEST_START, duration):
        reason = f"the trajectory was to start {now - stamp:.2f} s ago; a stamp of zero starts it now"
        raise GoalFailed(Result.OLD_HEADER_TIMESTAMP, reason)
    return stamp - now if stamp - now > SHORTEST_DELAY else 0.0
