"""The bridge from a sensor_msgs/LaserScan to the tracker's port. Run it with `python -m armwarden.ros2.scanner`.

It is trusted, so it shares nothing with the planner's node. Its settings are arguments: any node could change a
parameter or publish a transform.
"""

import argparse
import math
import signal
import sys
import time
from pathlib import Path
from typing import NoReturn

from ..errors import ArmwardenError, Refused
from ..tracker import Tracker
from .background import Background
from .foreground import Blind, Foreground
from .scan import Geometry, Pose, Scan

try:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.qos import qos_profile_sensor_data
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import remove_ros_args
    from sensor_msgs.msg import LaserScan
except ModuleNotFoundError as missing:
    sys.exit(f"error: {missing}. Source a ROS 2 installation that has sensor_msgs.")

LEARNING_SCANS = 100
LEARNING_TIMEOUT = 30.0  # s for each of them, which allows for discovery
RECONNECT_PERIOD = 0.5  # s
LOG_PERIOD = 5.0  # s between two warnings of one kind


class Scanner:
    """The node, with its subscription to `scan`."""

    def __init__(self) -> None:
        node = rclpy.create_node("scanner_bridge", start_parameter_services=False)
        self.log = node.get_logger()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._scans: list[Scan] = []
        self.topic: str = node.create_subscription(LaserScan, "scan", self._on_scan, qos_profile_sensor_data).topic_name

    def next(self, timeout: float) -> Scan:
        """Raises `Blind` if none comes in so many seconds."""
        deadline = time.monotonic() + timeout
        while not self._scans:
            if (left := deadline - time.monotonic()) <= 0:
                raise Blind(f"no scan comes on {self.topic}")
            self._executor.spin_once(timeout_sec=left)
        return self._scans.pop()

    def _on_scan(self, it: LaserScan) -> None:
        limits = it.range_min, it.range_max
        geometry = Geometry(it.header.frame_id, len(it.ranges), it.angle_min, it.angle_increment, *limits)
        self._scans.append(Scan(it.header.stamp.sec + 1e-9 * it.header.stamp.nanosec, geometry, it.ranges))


def learn(args: argparse.Namespace) -> None:
    scanner = Scanner()
    background = Background.learn([scanner.next(LEARNING_TIMEOUT) for _ in range(LEARNING_SCANS)])
    background.save(args.background)
    beams, unusable = background.geometry.beams, sum(map(math.isnan, background.ranges))
    print(
        f"Wrote {args.background}. Of {beams} beams, {len(background.references)} have a steady return, and {unusable} "
        "are invalid or too near. Nobody is seen behind the background, or in a beam that is blocked."
    )


def run(args: argparse.Namespace) -> NoReturn:
    x, y, yaw = args.pose
    foreground = Foreground(Background.load(args.background), Pose(x, y, yaw, args.upside_down))
    scanner = Scanner()
    while True:
        try:
            with Tracker(args.address, args.tls, certificate=args.certificate) as tracker:
                scanner.log.info(f"reporting {scanner.topic} to {args.address}")
                while True:
                    report(scanner, foreground, tracker)
        except ArmwardenError as error:
            scanner.log.error(f"no supervisor: {error}", throttle_duration_sec=LOG_PERIOD)
        time.sleep(RECONNECT_PERIOD)


def report(scanner: Scanner, foreground: Foreground, tracker: Tracker) -> None:
    """Pass on the next scan."""
    try:
        scan = scanner.next(tracker.timeout)
        tracker.points(scan.t, foreground.points(scan))
    except Blind as reason:
        tracker.blind(time.time(), str(reason))
        scanner.log.warning(f"blind: {reason}", throttle_duration_sec=LOG_PERIOD)
    except Refused as refusal:
        scanner.log.warning(f"a scan was refused: {refusal}", throttle_duration_sec=LOG_PERIOD)


def finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m armwarden.ros2.scanner",
        description="Tell Armwarden where a planar laser scanner sees people. This is not safety-rated.",
        epilog="ROS's own arguments follow --ros-args, as in: --ros-args -r scan:=/floor/scan",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    learning = commands.add_parser("learn", help="learn the background; the cell must be empty")
    learning.add_argument("background", type=Path, help="the file to write")
    learning.set_defaults(command=learn)

    running = commands.add_parser("run", help="report all that is nearer than the background")
    running.add_argument("address", help="the supervisor's port for the tracker, as tls://HOST:PORT")
    running.add_argument("tls", help="the folder with ca.pem and the tracker's certificate and key")
    running.add_argument("--certificate", default="tracker", help="their name there (default: tracker)")
    running.add_argument("--background", type=Path, required=True, help="the file that `learn` wrote")
    running.add_argument(
        "--pose",
        type=finite,
        nargs=3,
        required=True,
        metavar=("X", "Y", "YAW"),
        help="the scanner in the cell's world, in m and rad",
    )
    running.add_argument("--upside-down", action="store_true", help="its z axis points down")
    running.set_defaults(command=run)
    return parser.parse_args(remove_ros_args(sys.argv)[1:])


def main() -> None:
    args = parse_arguments()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        args.command(args)
    except (Blind, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(None if args.command is run else "error: interrupted, and no background is written")
    finally:
        rclpy.shutdown()


if __name__ == "__main__":
    main()
