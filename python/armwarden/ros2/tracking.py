"""How closely the arm follows what its drives are sent."""

from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectoryPoint

from ..messages import State


class Tracking:
    """The desired and the actual motion in one state, and the error between them.

    What is desired is what the drives were sent. The supervisor retimes a trajectory, so the planned pose for the
    wall clock's time would count its slowing as an error.
    """

    def __init__(self, state: State, before: State, state_period: float) -> None:
        """`state` has measurements, and `before` is an earlier one."""
        self.state = state
        self.position_error = _error(state)
        # States carry no desired speed, so the velocity error is the rate at which the position error changes.
        elapsed = max(state.t - before.t, state_period)
        earlier = _error(before) or self.position_error
        self.velocity_error = [(now - then) / elapsed for now, then in zip(self.position_error, earlier)]

    def points(self) -> tuple[JointTrajectoryPoint, JointTrajectoryPoint, JointTrajectoryPoint]:
        """The desired point, the actual one, and the error."""
        state = self.state
        time = Duration(seconds=max(state.trajectory.t, 0.0) if state.trajectory else 0.0).to_msg()
        speeds = [v + error for v, error in zip(state.v, self.velocity_error)]
        return (
            JointTrajectoryPoint(positions=state.sent, velocities=speeds, time_from_start=time),
            JointTrajectoryPoint(positions=state.q, velocities=state.v, time_from_start=time),
            JointTrajectoryPoint(positions=self.position_error, velocities=self.velocity_error),
        )


def _error(state: State) -> list[float]:
    return [sent - measured for sent, measured in zip(state.sent, state.q)]
