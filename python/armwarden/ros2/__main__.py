"""The node's command line."""

import argparse
import asyncio
import signal
import sys

try:
    import rclpy
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import remove_ros_args

    from .node import TrajectoryController
except ModuleNotFoundError as missing:
    sys.exit(f"error: {missing}. Source a ROS 2 installation that has control_msgs and diagnostic_msgs.")


async def serve(address: str, tls: str | None, certificate: str) -> None:
    """Run the node until SIGINT or SIGTERM."""
    controller, stop = TrajectoryController(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await controller.run(address, tls, certificate, stop)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m armwarden.ros2",
        description="Serve FollowJointTrajectory on an arm that Armwarden supervises.",
        epilog="ROS's own arguments follow --ros-args, as in: --ros-args -r __node:=arm_controller",
    )
    parser.add_argument("address", help="the supervisor, as tls://HOST:PORT or tcp://HOST:PORT")
    parser.add_argument("tls", nargs="?", help="the folder with ca.pem and the planner's certificate and key")
    parser.add_argument("--certificate", default="planner", help="their name there (default: planner)")
    args = parser.parse_args(remove_ros_args(sys.argv)[1:])
    # rclpy's own handlers would end ROS at once, before a goal that is cut short has been given its result.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        asyncio.run(serve(args.address, args.tls, args.certificate))
    except ValueError as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.shutdown()


if __name__ == "__main__":
    main()
