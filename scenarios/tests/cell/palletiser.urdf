<!-- The forearm's drive sits on a link with no mass that a parallelogram keeps upright, and the wrist stays level. -->
<robot name="palletiser">
  <link name="base"/>
  <link name="column">
    <inertial><mass value="60"/><inertia ixx="3" ixy="0" ixz="0" iyy="3" iyz="0" izz="2"/></inertial>
  </link>
  <link name="upper_arm">
    <inertial><origin xyz="0 0 0.5"/><mass value="30"/><inertia ixx="3" ixy="0" ixz="0" iyy="3" iyz="0" izz="0.2"/></inertial>
    <collision><origin xyz="0 0 0.5"/><geometry><box size="0.1 0.1 0.7"/></geometry></collision>
  </link>
  <link name="upright"/>
  <link name="forearm">
    <inertial><origin xyz="0.5 0 0"/><mass value="20"/><inertia ixx="0.1" ixy="0" ixz="0" iyy="2" iyz="0" izz="2"/></inertial>
    <collision><origin xyz="0.55 0 0"/><geometry><box size="0.7 0.1 0.1"/></geometry></collision>
  </link>
  <link name="wrist">
    <inertial><origin xyz="0.1 0.05 -0.1"/><mass value="15"/><inertia ixx="0.2" ixy="0" ixz="0" iyy="0.2" iyz="0" izz="0.2"/></inertial>
    <collision><origin xyz="0.1 0 -0.1"/><geometry><sphere radius="0.1"/></geometry></collision>
  </link>
  <link name="counterweight">
    <inertial><origin xyz="-0.6 0 0"/><mass value="40"/><inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/></inertial>
    <collision><origin xyz="-0.8 0 0"/><geometry><sphere radius="0.1"/></geometry></collision>
  </link>
  <link name="piston">
    <inertial><mass value="5"/><inertia ixx="0.1" ixy="0" ixz="0" iyy="0.1" iyz="0" izz="0.1"/></inertial>
  </link>
  <link name="latch"/>
  <link name="flap">
    <inertial><origin xyz="0.3 0 0"/><mass value="4"/><inertia ixx="0.1" ixy="0" ixz="0" iyy="0.1" iyz="0" izz="0.1"/></inertial>
  </link>

  <joint name="swing" type="revolute">
    <parent link="base"/><child link="column"/><origin xyz="0 0 0.6"/><axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" velocity="1.5" effort="4000"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="column"/><child link="upper_arm"/><origin xyz="0.2 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="1.2" velocity="1.5" effort="4000"/>
  </joint>
  <joint name="parallel" type="continuous">
    <parent link="upper_arm"/><child link="upright"/><origin xyz="0 0 1"/><axis xyz="0 1 0"/>
    <mimic joint="shoulder" multiplier="-1"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upright"/><child link="forearm"/><axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="1.5" velocity="1.5" effort="3000"/>
  </joint>
  <joint name="level" type="continuous">
    <parent link="forearm"/><child link="wrist"/><origin xyz="1 0 0"/><axis xyz="0 1 0"/>
    <mimic joint="elbow" multiplier="-1"/>
  </joint>
  <joint name="balance" type="continuous">
    <parent link="column"/><child link="counterweight"/><origin xyz="0 0.3 0"/><axis xyz="0 -1 0"/>
    <mimic joint="level" multiplier="0.5" offset="0.1"/>
  </joint>
  <joint name="stroke" type="prismatic">
    <parent link="counterweight"/><child link="piston"/><axis xyz="1 0 0"/>
    <limit lower="-1" upper="1" velocity="1" effort="0"/>
    <mimic joint="balance" multiplier="-0.4" offset="0.2"/>
  </joint>
  <joint name="latch" type="continuous">
    <parent link="wrist"/><child link="latch"/><axis xyz="0 0 1"/>
  </joint>
  <joint name="flap" type="continuous">
    <parent link="latch"/><child link="flap"/><axis xyz="0 1 0"/>
    <mimic joint="latch" multiplier="2" offset="0.1"/>
  </joint>
</robot>
