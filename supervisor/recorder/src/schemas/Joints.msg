# The arm after a tick, in SI units. The joints are in the order of /header. NaN stands for no value.
Joint[] joints
================================================================================
MSG: armwarden/Joint
# The planner's latest setpoint, and the one sent to the drive
float64 commanded
float64 sent
# What the drive reports
float64 position
float32 speed
float32 effort
# Where the drive's model puts the joint, and where the joint would rest if the arm braked now
float32 predicted
float32 stop
