# Every input of the core up to a tick, each followed by the outputs that it caused.
Step[] steps
================================================================================
MSG: armwarden/Step
uint8 FROM_PLANNER=0
uint8 FROM_DRIVES=1
uint8 TO_PLANNER=2
uint8 TO_DRIVES=3
uint8 INPUT=4
uint8 OUTPUT=5
# Nanoseconds since the step before, or for the first since the supervisor started
uint64 after_ns
uint8 kind
# Of a frame: 0 data, 1 remote, 2 FD or 3 error, plus 128 if its id has 29 bits
uint8 flags
uint32 id
# A frame's payload. For INPUT and OUTPUT, the value as MessagePack with names
uint8[] data
