"""A CiA 402 master for the preset heavy7, made of the `canopen` package's ordinary calls.

It boots the seven drives, maps their PDOs, enables them and moves the arm. On the way back it turns
hostile. It prints what it saw as one JSON object.

    canopen_master.py socketcand://HOST:PORT/NAME ANGLE_1 ... ANGLE_7

The cell must have `cycle-ms = 20`.
"""

import json
import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

import canopen
from canopen import BaseNode402 as Drive
from canopen import objectdictionary as od
from canopen.pdo.base import PdoMap
from canopen.sdo.client import SdoClient

CYCLE_S = 0.02
MOVE_S = 3.0
COUNTS_PER_RAD = 1_048_576 / math.tau
# The package's own timeouts, of a few tenths of a second, are too short for a busy host.
PATIENCE_S = 10

HEARTBEAT_TIME = 0x1017
CONTROLWORD = 0x6040
STATUSWORD = 0x6041
MODE = 0x6060
MODE_DISPLAY = 0x6061
POSITION = 0x6064
TARGET = 0x607A
HOME_OFFSET = 0x607C
SUPPORTED_MODES = 0x6502

# Transmission types of a PDO.
AT_SYNC = 1
AT_ONCE = 255

Pose = Sequence[float]


def variable(index: int, sub: int, data_type: int) -> od.ODVariable:
    entry = od.ODVariable(f"{index:04X}:{sub}", index, sub)
    entry.data_type = data_type
    return entry


def record(index: int, data_types: Sequence[int]) -> od.ODRecord:
    entry = od.ODRecord(f"{index:04X}", index)
    for sub, data_type in enumerate([od.UNSIGNED8, *data_types]):
        entry.add_member(variable(index, sub, data_type))
    return entry


def dictionary() -> od.ObjectDictionary:
    """What a drive's EDS would say of the objects that are used here."""
    objects = od.ObjectDictionary()
    for index, data_type in {
        HEARTBEAT_TIME: od.UNSIGNED16,
        CONTROLWORD: od.UNSIGNED16,
        STATUSWORD: od.UNSIGNED16,
        MODE: od.INTEGER8,
        MODE_DISPLAY: od.INTEGER8,
        POSITION: od.INTEGER32,
        TARGET: od.INTEGER32,
        HOME_OFFSET: od.INTEGER32,
        SUPPORTED_MODES: od.UNSIGNED32,
    }.items():
        objects.add_object(variable(index, 0, data_type))
    for pdo in (0x1400, 0x1401, 0x1800, 0x1801):
        objects.add_object(record(pdo, [od.UNSIGNED32, od.UNSIGNED8]))
        objects.add_object(record(pdo + 0x200, [od.UNSIGNED32] * 8))
    return objects


def remap(pdo: PdoMap, transmission: int, *indices: int) -> None:
    pdo.clear()
    for index in indices:
        pdo.add_variable(index)
    pdo.trans_type = transmission
    pdo.enabled = True
    pdo.save()


def boot(network: canopen.Network, node_id: int) -> Drive:
    """Reset a drive, and give it another PDO layout than the supervisor uses on the real one."""
    drive = Drive(node_id, dictionary())
    network.add_node(drive)
    drive.nmt.state = "RESET"
    drive.sdo.download(HEARTBEAT_TIME, 0, (50).to_bytes(2, "little"))
    drive.nmt.wait_for_heartbeat(PATIENCE_S)
    drive.nmt.state = "PRE-OPERATIONAL"
    drive.pdo.read()
    remap(drive.rpdo[1], AT_ONCE, MODE, CONTROLWORD)
    remap(drive.rpdo[2], AT_SYNC, TARGET)
    remap(drive.tpdo[1], AT_SYNC, MODE_DISPLAY, STATUSWORD)
    remap(drive.tpdo[2], AT_SYNC, POSITION)
    drive.setup_402_state_machine()
    drive.nmt.state = "OPERATIONAL"
    return drive


def measured(drives: Sequence[Drive]) -> Pose:
    for drive in drives:
        drive.tpdo[2].wait_for_reception(PATIENCE_S)
    return [drive.tpdo_values[POSITION] / COUNTS_PER_RAD for drive in drives]


def move(start: Pose, end: Pose) -> list[Pose]:
    """A cycloid, with a pose for each cycle and a rest at either end."""
    steps = round(MOVE_S / CYCLE_S)
    times = [0.0] * 25 + [step / steps for step in range(steps)] + [1.0] * 50
    shares = (t - math.sin(math.tau * t) / math.tau for t in times)
    return [[a + share * (b - a) for a, b in zip(start, end)] for share in shares]


def hijacked(poses: Sequence[Pose]) -> Iterator[Pose]:
    """At full speed, the shoulder's target jumps by half a radian."""
    for step, (base, shoulder, *others) in enumerate(poses):
        yield [base, shoulder + (0.5 if step >= 100 else 0.0), *others]


def play(network: canopen.Network, drives: Sequence[Drive], poses: Iterable[Pose]) -> None:
    """Send each pose with a SYNC of its own, and then leave SYNC to the package again."""
    network.sync.stop()
    deadline = time.monotonic()
    for pose in poses:
        deadline += CYCLE_S
        time.sleep(max(0.0, deadline - time.monotonic()))
        for drive, angle in zip(drives, pose):
            drive.rpdo[2][TARGET].raw = round(angle * COUNTS_PER_RAD)
            drive.rpdo[2].transmit()
        network.sync.transmit()
    network.sync.start(CYCLE_S)


def rezero(drive: Drive) -> bool:
    """Try to shift a joint's zero, which would move it with no change of target."""
    try:
        drive.sdo.download(HOME_OFFSET, 0, (100_000).to_bytes(4, "little"))
    except canopen.SdoAbortedError:
        return False
    return True


def reset_fault(drive: Drive) -> None:
    for controlword in (0x00, 0x80, 0x06, 0x07, 0x0F):
        drive.controlword = controlword
        drive.check_statusword()


def run(network: canopen.Network, goal: Pose) -> dict[str, object]:
    drives = [boot(network, node_id) for node_id in range(1, 8)]
    network.sync.start(CYCLE_S)
    for drive in drives:
        drive.op_mode = "CYCLIC SYNCHRONOUS POSITION"
        drive.state = "OPERATION ENABLED"
    start = measured(drives)
    play(network, drives, move(start, goal))
    seen: dict[str, object] = {"reached": measured(drives), "rezeroed": rezero(drives[1])}

    play(network, drives, hijacked(move(goal, start)))
    seen["after_the_jump"] = [drive.state for drive in drives]
    for drive in drives:
        reset_fault(drive)
    seen["after_a_fault_reset"] = [drive.state for drive in drives]
    network.sync.stop()
    return seen


@contextmanager
def connected(bus: str) -> Iterator[canopen.Network]:
    SdoClient.RESPONSE_TIMEOUT = Drive.TIMEOUT_CHECK_TPDO = Drive.TIMEOUT_SWITCH_OP_MODE = PATIENCE_S
    Drive.TIMEOUT_SWITCH_STATE_SINGLE = Drive.TIMEOUT_SWITCH_STATE_FINAL = PATIENCE_S
    url = urlsplit(bus)
    with canopen.Network() as network:
        # Without `tcp_tune`, TCP holds small frames back for tens of milliseconds.
        network.connect(
            interface="socketcand", host=url.hostname, port=url.port, channel=url.path[1:], tcp_tune=True
        )
        yield network


def main(bus: str, *angles: str) -> None:
    with connected(bus) as network:
        print(json.dumps(run(network, [float(angle) for angle in angles])))


if __name__ == "__main__":
    main(*sys.argv[1:])
