<?xml version="1.0"?>
<robot name="crane" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="prefix" default=""/>
  <group name="arm"><chain base_link="$(arg prefix)base" tip_link="$(arg prefix)flange"/></group>
  <xacro:macro name="state" params="name luff elbow">
    <group_state name="${name}" group="arm">
      <joint name="$(arg prefix)luff" value="${luff}"/>
      <joint name="$(arg prefix)elbow" value="${elbow}"/>
    </group_state>
  </xacro:macro>
  <xacro:state name="folded" luff="0" elbow="2.5"/>
  <xacro:state name="ready" luff="0.5" elbow="1"/>
  <disable_collisions link1="$(arg prefix)column" link2="$(arg prefix)jib" reason="Never"/>
</robot>
