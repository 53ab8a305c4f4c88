<?xml version="1.0"?>
<robot name="crane" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="prefix" default=""/>
  <xacro:arg name="gripper" default="false"/>
  <xacro:arg name="limits" default="$(find crane_description)/config/joint_limits.yaml"/>
  <xacro:include filename="$(find crane_common)/urdf/rod.xacro"/>
  <xacro:include filename="segment.xacro"/>
  <xacro:property name="prefix" value="$(arg prefix)"/>
  <xacro:property name="limits" value="${xacro.load_yaml('$(arg limits)')['joint_limits']}"/>

  <link name="${prefix}base"/>
  <xacro:segment joint="slew" parent="base" child="column" axis="0 0 1" at="0" length="0.4" mass="20"/>
  <xacro:segment joint="luff" parent="column" child="boom" at="0.4" length="0.8" mass="8"/>
  <xacro:segment joint="elbow" parent="boom" child="jib" at="0.8" length="0.6" mass="3"/>
  <xacro:frame name="flange" parent="jib" at="0.6"/>
  <xacro:frame name="tool0" parent="flange"/>
  <xacro:if value="$(arg gripper)">
    <xacro:frame name="hook_tcp" parent="tool0" at="${0.1 + 0.05}"/>
  </xacro:if>
</robot>
