<?xml version="1.0"?>
<!--
  The right arm of Enactic's OpenArm v1.0 with its gripper, hanging straight down at zero.

  Offsets, ranges, efforts, speeds, masses, centres and moments of inertia are rounded from the figures that Enactic
  publishes in openarm_description (Apache-2.0). The gripper is merged into link 7, and the cylinders are ours.
  The elbow's range there begins at 0, where its driver takes it. Here it begins a following error or two lower,
  since no setpoint may come nearer than that to an end.
-->
<robot name="openarm">
  <link name="world"/>
  <joint name="mount" type="fixed">
    <parent link="world"/> <child link="link0"/>
    <origin xyz="0 -0.031 0.698" rpy="1.570796 0 0"/>
  </joint>
  <link name="link0">
    <inertial>
      <origin xyz="0 0 0.031"/> <mass value="1.14"/>
      <inertia ixx="1.1e-3" ixy="0" ixz="0" iyy="1.0e-3" iyz="0" izz="1.5e-3"/>
    </inertial>
  </link>

  <joint name="openarm_joint1" type="revolute">
    <parent link="link0"/> <child link="link1"/>
    <origin xyz="0 0 0.0625" rpy="0 0 0"/> <axis xyz="0 0 1"/>
    <limit lower="-1.39" upper="3.49" effort="40" velocity="16.7"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.001 0 0.054"/> <mass value="1.14"/>
      <inertia ixx="1.6e-3" ixy="0" ixz="0" iyy="1.3e-3" iyz="0" izz="1.0e-3"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.045"/> <geometry><cylinder radius="0.045" length="0.09"/></geometry>
    </collision>
  </link>

  <joint name="openarm_joint2" type="revolute">
    <parent link="link1"/> <child link="link2"/>
    <origin xyz="-0.0301 0 0.06" rpy="1.570796 0 0"/> <axis xyz="-1 0 0"/>
    <limit lower="-0.17" upper="3.31" effort="40" velocity="16.7"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.008 0 0.033"/> <mass value="0.28"/>
      <inertia ixx="0.36e-3" ixy="0" ixz="0" iyy="0.38e-3" iyz="0" izz="0.23e-3"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.035"/> <geometry><cylinder radius="0.04" length="0.06"/></geometry>
    </collision>
  </link>

  <joint name="openarm_joint3" type="revolute">
    <parent link="link2"/> <child link="link3"/>
    <origin xyz="0.0301 0 0.0663" rpy="0 0 0"/> <axis xyz="0 0 1"/>
    <limit lower="-1.57" upper="1.57" effort="27" velocity="5.4"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="-0.002 0 0.088"/> <mass value="1.07"/>
      <inertia ixx="4.4e-3" ixy="0" ixz="0" iyy="4.3e-3" iyz="0" izz="0.66e-3"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.08"/> <geometry><cylinder radius="0.035" length="0.15"/></geometry>
    </collision>
  </link>

  <joint name="openarm_joint4" type="revolute">
    <parent link="link3"/> <child link="link4"/>
    <origin xyz="0 0.0315 0.1538" rpy="0 0 0"/> <axis xyz="0 1 0"/>
    <limit lower="-0.04" upper="2.44" effort="27" velocity="5.4"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="-0.003 -0.03 0.063"/> <mass value="0.56"/>
      <inertia ixx="0.62e-3" ixy="0" ixz="0" iyy="0.51e-3" iyz="0" izz="0.33e-3"/>
    </inertial>
    <collision>
      <origin xyz="0 -0.03 0.05"/> <geometry><cylinder radius="0.035" length="0.09"/></geometry>
    </collision>
  </link>

  <joint name="openarm_joint5" type="revolute">
    <parent link="link4"/> <child link="link5"/>
    <origin xyz="0 -0.0315 0.0955" rpy="0 0 0"/> <axis xyz="0 0 1"/>
    <limit lower="-1.57" upper="1.57" effort="7" velocity="20.9"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="-0.003 0 0.043"/> <mass value="0.55"/>
      <inertia ixx="0.42e-3" ixy="0" ixz="0" iyy="0.45e-3" iyz="0" izz="0.32e-3"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.055"/> <geometry><cylinder radius="0.032" length="0.11"/></geometry>
    </collision>
  </link>

  <joint name="openarm_joint6" type="revolute">
    <parent link="link5"/> <child link="link6"/>
    <origin xyz="0.0375 0 0.1205" rpy="0 0 0"/> <axis xyz="1 0 0"/>
    <limit lower="-0.78" upper="0.78" effort="7" velocity="20.9"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="-0.037 0 0"/> <mass value="0.39"/>
      <inertia ixx="0.14e-3" ixy="0" ixz="0" iyy="0.16e-3" iyz="0" izz="0.16e-3"/>
    </inertial>
  </link>

  <joint name="openarm_joint7" type="revolute">
    <parent link="link6"/> <child link="link7"/>
    <origin xyz="-0.0375 0 0" rpy="0 0 0"/> <axis xyz="0 1 0"/>
    <limit lower="-1.57" upper="1.57" effort="7" velocity="20.9"/>
  </joint>
  <link name="link7">
    <inertial>
      <origin xyz="0 -0.008 0.095"/> <mass value="0.76"/>
      <inertia ixx="1.3e-3" ixy="0" ixz="0" iyy="1.3e-3" iyz="0" izz="0.55e-3"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.1"/> <geometry><cylinder radius="0.035" length="0.16"/></geometry>
    </collision>
  </link>

  <joint name="flange" type="fixed">
    <parent link="link7"/> <child link="tool"/>
    <origin xyz="0 0 0.18"/>
  </joint>
  <link name="tool"/>
</robot>
