"""A real rclpy publisher works the scanner, through the bridge."""

import contextlib
import math
import sys
import threading

import pytest
import rclpy
from action_msgs.msg import GoalStatus
from diagnostic_msgs.msg import DiagnosticStatus
from live_cell import TIMEOUT, pose
from rclpy.qos import qos_profile_sensor_data
from ros_peer import trajectory
from scans import GEOMETRY, room, sector
from sensor_msgs.msg import LaserScan

BRIDGE = [sys.executable, "-m", "armwarden.ros2.scanner"]
ON_ITS_TOPIC = ["--ros-args", "-r", "scan:=/floor/scan"]


class Driver:
    """Publishes the room with these `changes` at 50 Hz, or nothing while they are None."""

    def __init__(self):
        self.changes = {}
        self._node, self._closing = rclpy.create_node("driver"), threading.Event()
        self._topic = self._node.create_publisher(LaserScan, "/floor/scan", qos_profile_sensor_data)
        self._thread = threading.Thread(target=self._publish)
        self._thread.start()

    def close(self):
        self._closing.set()
        self._thread.join()
        self._node.destroy_node()

    def _publish(self):
        fields = {name: getattr(GEOMETRY, name) for name in ("angle_min", "angle_increment", "range_min", "range_max")}
        while not self._closing.wait(0.02):
            if (changes := self.changes) is not None:
                scan = LaserScan(ranges=room(changes), **fields)
                scan.header.frame_id, scan.header.stamp = GEOMETRY.frame_id, self._node.get_clock().now().to_msg()
                self._topic.publish(scan)


def test_a_person_stops_the_arm_until_they_leave_and_a_lost_scanner_until_the_restart(cell, launch):
    driver = cell.enter_context(contextlib.closing(Driver()))
    learning = cell.spawn("learning", [*BRIDGE, "learn", "empty.json", *ON_ITS_TOPIC])
    cell.start_with_tracker()
    peer = launch()
    assert learning.child.wait(TIMEOUT) == 0
    # The scanner is 4 m from the arm, and looks at it.
    place = ["--background", "empty.json", "--pose", "4", "0", str(math.pi)]
    bridge = cell.spawn("bridge", [*BRIDGE, "run", cell.tracker_address, cell.tracker_tls, *place, *ON_ITS_TOPIC])

    def restart():
        driver.changes = {}
        peer.until_status("armwarden restart")
        cell.operate("restart")

    def assert_held(reason):
        assert peer.until_status(f"protective stop: {reason}").level == DiagnosticStatus.WARN
        peer.until("rest", lambda: abs(peer.joints.velocity[0]) < 1e-3)
        assert peer.positions()[0] < 0.55

    restart()
    goal = peer.send(trajectory((5, pose(0.6))))
    peer.until_moving()
    driver.changes = sector(178, 5, 3.0)
    assert_held("someone is too near")
    driver.changes = {}
    peer.until_moving()

    for changes, logged in [(sector(0, 360, -math.inf), "window covered"), (None, "no scan comes on /floor/scan")]:
        driver.changes = changes
        assert_held("the tracker is silent, frozen or blind")
        cell.supervisor.logged(f"the tracker is blind: .*{logged}")
        restart()
        peer.until_moving()

    assert peer.outcome(goal)[0] == GoalStatus.STATUS_SUCCEEDED
    assert (bridge.end(), cell.node.end()) == (0, 0)
    assert cell.end_safe() == pytest.approx(pose(0.6), abs=2e-3)
