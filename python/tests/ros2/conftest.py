import contextlib
import os
import socket
import sys

import pytest
import rclpy
from live_cell import ROOT
from rclpy.signals import SignalHandlerOptions
from ros_peer import Peer


@pytest.fixture(scope="session", autouse=True)
def ros():
    # These tests send goals under a real controller's name, so they must be unable to reach one.
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "run these in a network namespace of their own, with tools/test-python"
    # Shared memory would reach past the namespace.
    os.environ.update(FASTDDS_BUILTIN_TRANSPORTS="UDPv4", ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET")
    os.environ.update(AMENT_PREFIX_PATH=sys.prefix, PYTHONPATH=str(ROOT / "python"))


@pytest.fixture
def launch(cell, monkeypatch):
    """Starts the node on the cell, with these of ROS's arguments. Gives a peer that is connected to it."""
    monkeypatch.setenv("ROS_LOG_DIR", str(cell.folder / "ros"))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    cell.callback(rclpy.shutdown)

    def launch(*arguments, controller="joint_trajectory_controller"):
        command = [sys.executable, "-m", "armwarden.ros2", cell.address, cell.tls, "--ros-args", *arguments]
        cell.node = cell.spawn("node", command)
        peer = cell.enter_context(contextlib.closing(Peer(controller)))
        peer.until_ready()
        return peer

    return launch


@pytest.fixture
def peer(cell, launch):
    cell.start()
    return launch()
