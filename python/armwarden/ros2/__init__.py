"""A ROS 2 node with the interface of ros2_control's trajectory controller. Run it with `python -m armwarden.ros2`.

To the supervisor it is a planner like any other, and is not trusted. The module `scanner` is a program of its own.
"""
