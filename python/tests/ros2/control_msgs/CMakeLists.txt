# PyPI has ROS 2 without control_msgs, so tools/install-test-ros builds this in its place.
cmake_minimum_required(VERSION 3.20)
project(control_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(trajectory_msgs REQUIRED)

rosidl_generate_interfaces(control_msgs
  action/FollowJointTrajectory.action
  msg/JointComponentTolerance.msg
  msg/JointTolerance.msg
  msg/JointTrajectoryControllerState.msg
  DEPENDENCIES builtin_interfaces std_msgs trajectory_msgs
)
ament_package()
