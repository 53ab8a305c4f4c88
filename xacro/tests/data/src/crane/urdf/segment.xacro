<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="segment" params="joint parent child at length mass axis:='0 1 0' prefix:=^">
    <link name="${prefix}${child}">
      <xacro:rod mass="${mass}" length="${length}"><origin xyz="0 0 ${length / 2}"/></xacro:rod>
      <collision>
        <geometry><mesh filename="package://crane_description/meshes/spike.obj" scale="1 1 ${length}"/></geometry>
      </collision>
    </link>
    <xacro:property name="limit" value="${limits[joint]}"/>
    <joint name="${prefix}${joint}" type="revolute">
      <parent link="${prefix}${parent}"/>
      <child link="${prefix}${child}"/>
      <origin xyz="0 0 ${at}"/>
      <axis xyz="${axis}"/>
      <limit lower="${limit.min_position}" upper="${limit.max_position}" velocity="${limit['max_velocity']}"
             effort="${limit.max_effort}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="frame" params="name parent at:=0">
    <link name="${prefix}${name}"/>
    <joint name="${prefix}${parent}-${name}" type="fixed">
      <parent link="${prefix}${parent}"/>
      <child link="${prefix}${name}"/>
      <origin xyz="0 0 ${at}"/>
    </joint>
  </xacro:macro>
</robot>
