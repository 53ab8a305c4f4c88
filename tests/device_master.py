"""Boots seven drives from their DCF with the `canopen` package, and moves them in interpolated position mode.

    device_master.py socketcand://HOST:PORT/NAME FILE.dcf FIRST_NODE COUNTS_1 ... COUNTS_7

It prints how far each has moved, in counts, as one JSON object. The cell must have `cycle-ms = 20`.
"""

import json
import sys
import time

import canopen
from canopen import BaseNode402 as Drive
from canopen_master import CONTROLWORD, CYCLE_S, POSITION, connected, move

POINTS = 0x60C1
INTERPOLATE = 0x1F


def boot(network: canopen.Network, node_id: int, device_file: str) -> Drive:
    drive = Drive(node_id, device_file)
    network.add_node(drive)
    drive.nmt.state = "RESET COMMUNICATION"
    drive.load_configuration()
    drive.setup_402_state_machine(read_pdos=False)
    drive.nmt.state = "OPERATIONAL"
    return drive


def positions(drives: list[Drive]) -> list[int]:
    return [int.from_bytes(drive.sdo.upload(POSITION, 0), "little", signed=True) for drive in drives]


def run(network: canopen.Network, device_file: str, first_node: int, distances: list[int]) -> list[int]:
    drives = [boot(network, first_node + joint, device_file) for joint in range(len(distances))]
    network.sync.start(CYCLE_S)
    start = positions(drives)
    for drive in drives:
        drive.op_mode = "INTERPOLATED POSITION"
        drive.rpdo[1].start(CYCLE_S)
        for state in ("READY TO SWITCH ON", "SWITCHED ON", "OPERATION ENABLED"):
            drive.state = state
        drive.rpdo[1].stop()

    network.sync.stop()
    deadline = time.monotonic()
    for pose in move(start, [origin + distance for origin, distance in zip(start, distances)]):
        deadline += CYCLE_S
        time.sleep(max(0.0, deadline - time.monotonic()))
        for drive, counts in zip(drives, pose):
            drive.rpdo[1][CONTROLWORD].raw = INTERPOLATE
            next(entry for entry in drive.rpdo[1] if entry.index == POINTS).raw = round(counts)
            drive.rpdo[1].transmit()
        network.sync.transmit()
    moved = [end - origin for origin, end in zip(start, positions(drives))]
    network.nmt.state = "STOPPED"
    return moved


def main(bus: str, device_file: str, first_node: str, *distances: str) -> None:
    with connected(bus) as network:
        print(json.dumps({"moved": run(network, device_file, int(first_node), [int(it) for it in distances])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
