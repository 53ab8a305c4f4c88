"""What MoveIt would be to the node: a real rclpy action client, with the topics."""

import time

import rclpy
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState
from diagnostic_msgs.msg import DiagnosticArray
from live_cell import TIMEOUT
from rclpy.action import ActionClient
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

JOINTS = [f"joint_{number}" for number in range(1, 8)]


def trajectory(*points, names=JOINTS):
    """Each point is a time in s, and positions."""
    return JointTrajectory(
        joint_names=names,
        points=[JointTrajectoryPoint(time_from_start=Duration(seconds=t).to_msg(), positions=q) for t, q in points],
    )


class Peer:
    """It keeps the newest message of each topic."""

    def __init__(self, controller):
        self.node = rclpy.create_node("peer")
        self.action = ActionClient(self.node, FollowJointTrajectory, f"/{controller}/follow_joint_trajectory")
        self.topic = self.node.create_publisher(JointTrajectory, f"/{controller}/joint_trajectory", 10)
        self.joints = self.controller = self.diagnostics = None
        self.feedback = []
        for field, kind, topic in [
            ("joints", JointState, "/joint_states"),
            ("controller", JointTrajectoryControllerState, f"/{controller}/controller_state"),
            ("diagnostics", DiagnosticArray, "/diagnostics"),
        ]:
            self.node.create_subscription(kind, topic, lambda it, field=field: setattr(self, field, it), 1)

    def close(self):
        self.action.destroy()
        self.node.destroy_node()

    def until(self, what, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            rclpy.spin_once(self.node, timeout_sec=0.02)

    def until_ready(self):
        self.until("the topics", lambda: self.joints and self.controller and self.diagnostics)
        self.until("the node", lambda: self.action.server_is_ready() and self.topic.get_subscription_count())

    def until_moving(self):
        self.until("motion", lambda: abs(self.joints.velocity[0]) > 0.03)

    def until_status(self, words):
        self.until(words, lambda: words in self.diagnostics.status[0].message)
        return self.diagnostics.status[0]

    def wait(self, future):
        self.until("an answer", future.done)
        return future.result()

    def send(self, trajectory, **fields):
        goal = FollowJointTrajectory.Goal(trajectory=trajectory, **fields)
        handle = self.wait(self.action.send_goal_async(goal, lambda it: self.feedback.append(it.feedback)))
        assert handle.accepted
        return handle

    def outcome(self, handle):
        """The goal's status, its result code, and the reason."""
        response = self.wait(handle.get_result_async())
        return response.status, response.result.error_code, response.result.error_string

    def run(self, trajectory, **fields):
        return self.outcome(self.send(trajectory, **fields))

    def positions(self):
        """As measured from now on."""
        now = self.node.get_clock().now().to_msg()
        stamp = lambda: (self.joints.header.stamp.sec, self.joints.header.stamp.nanosec)
        self.until("a new state", lambda: stamp() > (now.sec, now.nanosec))
        return list(self.joints.position)
