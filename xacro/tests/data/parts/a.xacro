<parts xmlns:xacro="http://www.ros.org/wiki/xacro" xmlns:sim="urn:sim">
  <xacro:property name="size" value="${2 * width}"/>
  <xacro:macro name="part" params="label:=plain">
    <sim:part sim:label="${label}" size="${size}"/>
    <xacro:property name="last_part" value="${label}" scope="parent"/>
  </xacro:macro>
  <from file="a" beside="${xacro.load_yaml('../values.yaml').plain.text}"/>
</parts>
