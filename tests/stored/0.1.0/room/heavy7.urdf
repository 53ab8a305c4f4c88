<?xml version="1.0"?>
<!--
  A seven-joint arm of 3,379 kg, stretched out along x at its zero pose.

  The paper's: each link's mass, and its centroid and far end at the zero pose, from Table 1 of
  "Improved Deep Belief Networks (IDBN) Dynamic Model-Based Detection and Mitigation for Targeted
  Attacks on Heavy-Duty Robots". Each joint sits at the far end of the link before it.

  Ours: the axes, limits, pedestal, shapes and inertias. A link's shape is a cylinder, and its inertia
  is that of its mass spread evenly through it. No real machine has these figures.
-->
<robot name="heavy7">
  <link name="base">
    <collision>
      <origin xyz="0 0 -0.75"/>
      <geometry><cylinder radius="0.35" length="1.5"/></geometry>
    </collision>
  </link>

  <!-- Joint 1 turns the column. -->
  <joint name="joint_1" type="revolute">
    <parent link="base"/>
    <child link="link_1"/>
    <origin xyz="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.95" upper="2.95" velocity="1.21" effort="30000"/>
  </joint>
  <link name="link_1">
    <inertial>
      <origin xyz="0 0 0.21"/>
      <mass value="745"/>
      <inertia ixx="24.5" iyy="24.5" izz="29.2" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.2"/>
      <geometry><cylinder radius="0.28" length="0.4"/></geometry>
    </collision>
  </link>

  <!-- Joint 2 lifts the boom. -->
  <joint name="joint_2" type="revolute">
    <parent link="link_1"/>
    <child link="link_2"/>
    <origin xyz="0 0 0.4"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-0.7" upper="1.6" velocity="1.1" effort="72000"/>
  </joint>
  <link name="link_2">
    <inertial>
      <origin xyz="0.48 0 0"/>
      <mass value="910"/>
      <inertia ixx="14.7" iyy="104" izz="104" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.565 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.18" length="1.13"/></geometry>
    </collision>
  </link>

  <!-- Joint 3 bends the elbow. -->
  <joint name="joint_3" type="revolute">
    <parent link="link_2"/>
    <child link="link_3"/>
    <origin xyz="1.13 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1.6" upper="1.4" velocity="1.21" effort="24000"/>
  </joint>
  <link name="link_3">
    <inertial>
      <origin xyz="0.13 0 0"/>
      <mass value="882"/>
      <inertia ixx="17.6" iyy="21.2" izz="21.2" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.205 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.2" length="0.41"/></geometry>
    </collision>
  </link>

  <!-- Joint 4 rolls the forearm. -->
  <joint name="joint_4" type="revolute">
    <parent link="link_3"/>
    <child link="link_4"/>
    <origin xyz="0.41 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3" upper="3" velocity="1.54" effort="12500"/>
  </joint>
  <link name="link_4">
    <inertial>
      <origin xyz="0.16 0 -0.15"/>
      <mass value="64"/>
      <inertia ixx="0.578" iyy="0.578" izz="0.32" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.14 0 -0.14"/>
      <geometry><cylinder radius="0.1" length="0.28"/></geometry>
    </collision>
  </link>

  <!-- Joint 5 pitches the wrist. -->
  <joint name="joint_5" type="revolute">
    <parent link="link_4"/>
    <child link="link_5"/>
    <origin xyz="0.16 0 -0.28"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1.4" upper="1.4" velocity="1.65" effort="7800"/>
  </joint>
  <link name="link_5">
    <inertial>
      <origin xyz="0.13 0 0"/>
      <mass value="301"/>
      <inertia ixx="3.85" iyy="3.14" izz="3.14" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.11 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.16" length="0.22"/></geometry>
    </collision>
  </link>

  <!-- Joint 6 yaws the wrist. -->
  <joint name="joint_6" type="revolute">
    <parent link="link_5"/>
    <child link="link_6"/>
    <origin xyz="0.22 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.4" upper="1.4" velocity="1.76" effort="3500"/>
  </joint>
  <link name="link_6">
    <inertial>
      <origin xyz="0.09 0 -0.02"/>
      <mass value="279"/>
      <inertia ixx="3.14" iyy="2.16" izz="2.16" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.08 0 -0.02" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.15" length="0.16"/></geometry>
    </collision>
  </link>

  <!-- Joint 7 rolls the tool. -->
  <joint name="joint_7" type="revolute">
    <parent link="link_6"/>
    <child link="link_7"/>
    <origin xyz="0.16 0 -0.02"/>
    <axis xyz="1 0 0"/>
    <limit lower="-6.1" upper="6.1" velocity="2.2" effort="360"/>
  </joint>
  <link name="link_7">
    <inertial>
      <origin xyz="0.19 0 0"/>
      <mass value="198"/>
      <inertia ixx="1.94" iyy="3.88" izz="3.88" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.21 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.14" length="0.42"/></geometry>
    </collision>
  </link>

  <joint name="tool_mount" type="fixed">
    <parent link="link_7"/>
    <child link="tool"/>
    <origin xyz="0.42 0 0"/>
  </joint>
  <link name="tool"/>
</robot>
