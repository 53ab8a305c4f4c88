"""The topics that the node publishes."""

import time

from control_msgs.msg import JointTrajectoryControllerState
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from ..messages import Cell, State
from .tracking import Tracking

QUEUE_DEPTH = 10
DIAGNOSTICS_PERIOD = 1.0  # s, unless the status changes


class Publishers:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._joint_states = node.create_publisher(JointState, "joint_states", QUEUE_DEPTH)
        self._controller = node.create_publisher(JointTrajectoryControllerState, "~/controller_state", QUEUE_DEPTH)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", QUEUE_DEPTH)
        self._status = (DiagnosticStatus.STALE, "")
        self._status_due = 0.0

    def header(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg())

    def motion(self, cell: Cell, tracking: Tracking) -> None:
        header, names, state = self.header(), cell.joint_names, tracking.state
        self._joint_states.publish(
            JointState(header=header, name=names, position=state.q, velocity=state.v, effort=state.tau)
        )
        message = JointTrajectoryControllerState(header=header, joint_names=names)
        message.reference, message.feedback, message.error = tracking.points()
        message.output.positions = state.sent
        # Older releases of control_msgs lack the field.
        if hasattr(message, "speed_scaling_factor"):
            message.speed_scaling_factor = state.speed_scale
        self._controller.publish(message)

    def status(self, cell: Cell, state: State) -> None:
        if state.cause:
            level, text = DiagnosticStatus.ERROR, f"shut down: {state.reason}"
        elif not state.q:
            level, text = DiagnosticStatus.ERROR, "not every drive reports"
        elif state.protective_stop:
            level, text = DiagnosticStatus.WARN, f"protective stop: {state.protective_stop}"
        else:
            level = DiagnosticStatus.OK if state.mode in ("idle", "running") else DiagnosticStatus.WARN
            text = state.mode
        values = {"mode": state.mode, "cause": state.cause or "", "reduced": state.reduced}
        self._diagnose(level, text, cell.name, values | {"speed_scale": state.speed_scale})

    def no_supervisor(self, reason: str) -> None:
        self._diagnose(DiagnosticStatus.ERROR, reason, "", {})

    def _diagnose(self, level: bytes, text: str, cell: str, values: dict[str, object]) -> None:
        if (level, text) == self._status and time.monotonic() < self._status_due:
            return
        self._status, self._status_due = (level, text), time.monotonic() + DIAGNOSTICS_PERIOD
        status = DiagnosticStatus(
            level=level, name=f"{self._node.get_name()}: supervisor", message=text, hardware_id=cell
        )
        status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        self._diagnostics.publish(DiagnosticArray(header=self.header(), status=[status]))
