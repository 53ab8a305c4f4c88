<?xml version="1.0"?>
<!-- A made-up arm for tests: a rail, two revolute joints, an endless wrist and a gripper. -->
<robot name="picker">
  <link name="floor"/>
  <joint name="rail" type="prismatic">
    <parent link="floor"/> <child link="carriage"/> <origin xyz="0 0 0"/> <axis xyz="1 0 0"/>
    <limit lower="0.5" upper="2.5" velocity="1" effort="900"/>
  </joint>
  <link name="carriage">
    <inertial>
      <origin xyz="0.1 0 0"/> <mass value="20"/> <inertia ixx="0.2" iyy="0.2" izz="0.2" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="carriage"/> <child link="upper_arm"/> <origin xyz="0 0 0.3"/> <axis xyz="0 1 0"/>
    <limit lower="-1.57" upper="1.57" velocity="2" effort="300"/>
    <dynamics damping="3" friction="4"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.1 0 0"/> <mass value="8"/> <inertia ixx="0.08" iyy="0.08" izz="0.08" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/> <child link="forearm"/> <origin xyz="0.5 0 0"/> <axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" velocity="0" effort="0"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0.1 0 0"/> <mass value="4"/> <inertia ixx="0.04" iyy="0.04" izz="0.04" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="wrist" type="continuous">
    <parent link="forearm"/> <child link="hand"/> <origin xyz="0.4 0 0"/> <axis xyz="1 0 0"/>
    <limit velocity="3" effort="20"/>
  </joint>
  <link name="hand">
    <inertial>
      <origin xyz="0.1 0 0"/> <mass value="1"/> <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="finger" type="prismatic">
    <parent link="hand"/> <child link="left_finger"/> <origin xyz="0.1 0 0"/> <axis xyz="0 1 0"/>
    <limit lower="0.01" upper="0.04" velocity="0.2" effort="50"/>
  </joint>
  <link name="left_finger">
    <inertial>
      <origin xyz="0.1 0 0"/> <mass value="0.01"/> <inertia ixx="0.0001" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="thumb" type="prismatic">
    <parent link="hand"/> <child link="right_finger"/> <origin xyz="0.1 0 0"/> <axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.04" velocity="0.2" effort="50"/>
    <mimic joint="finger"/>
  </joint>
  <link name="right_finger">
    <inertial>
      <origin xyz="0.1 0 0"/> <mass value="0.01"/> <inertia ixx="0.0001" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
</robot>
