"""Moves the preset heavy7 in profile position mode, with the `canopen` package.

    profile_master.py socketcand://HOST:PORT/NAME ANGLE_1 ... ANGLE_7

It prints where the arm is once each drive says "target reached", as one JSON object.
"""

import json
import sys

from canopen_master import COUNTS_PER_RAD, CYCLE_S, TARGET, boot, connected, measured

ENABLE, NEW_SET_POINT = 0x0F, 0x10
TARGET_REACHED, ACKNOWLEDGE = 1 << 10, 1 << 12


def main(bus: str, *angles: str) -> None:
    with connected(bus) as network:
        drives = [boot(network, node_id) for node_id in range(1, 8)]
        network.sync.start(CYCLE_S)
        for drive in drives:
            drive.op_mode = "PROFILED POSITION"
            drive.state = "OPERATION ENABLED"
        for drive, angle in zip(drives, angles):
            drive.sdo[TARGET].raw = round(float(angle) * COUNTS_PER_RAD)
            drive.controlword = ENABLE | NEW_SET_POINT
            while not drive.check_statusword() & ACKNOWLEDGE:
                pass
            drive.controlword = ENABLE
        while not all(drive.check_statusword() & TARGET_REACHED for drive in drives):
            pass
        print(json.dumps({"reached": measured(drives)}))
        network.sync.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
