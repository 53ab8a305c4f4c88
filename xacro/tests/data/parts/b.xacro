<parts xmlns:xacro="http://www.ros.org/wiki/xacro">
  <from file="b"/>
</parts>
