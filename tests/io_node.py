"""A digital I/O node (CiA 401) with a byte of inputs and one of outputs, made of the `canopen` package's `LocalNode`.

    io_node.py socketcand://HOST:PORT/NAME NODE_ID INPUTS_FILE STATE_FILE

Its inputs are the number in the first file. It keeps its outputs and settings in the second, as one JSON object.
"""

import json
import sys
import time
from pathlib import Path

import canopen
from canopen import objectdictionary as od
from canopen.pdo.base import RTR_NOT_ALLOWED
from canopen_master import AT_ONCE, AT_SYNC, HEARTBEAT_TIME, connected, record, variable

POLL_S = 0.01
SYNC = 0x80

HEARTBEAT_CONSUMER = 0x1016
READ_INPUT = 0x6000
WRITE_OUTPUT = 0x6200
ERROR_MODE = 0x6206
ERROR_VALUE = 0x6207


def dictionary(node_id: int) -> od.ObjectDictionary:
    """It has no polarities and no error behaviour, which are optional. Its outputs would go high in an error."""
    objects = od.ObjectDictionary()
    heartbeat = variable(HEARTBEAT_TIME, 0, od.UNSIGNED16)
    heartbeat.default = 0
    objects.add_object(heartbeat)
    for index, entries in {
        HEARTBEAT_CONSUMER: [(od.UNSIGNED32, 0)],
        0x1400: [(od.UNSIGNED32, 0x200 + node_id), (od.UNSIGNED8, AT_ONCE)],
        0x1600: [(od.UNSIGNED32, WRITE_OUTPUT << 16 | 0x0108)],
        0x1800: [(od.UNSIGNED32, 0x180 + node_id), (od.UNSIGNED8, AT_ONCE)],
        0x1A00: [(od.UNSIGNED32, READ_INPUT << 16 | 0x0108)],
        READ_INPUT: [(od.UNSIGNED8, 0)],
        WRITE_OUTPUT: [(od.UNSIGNED8, 0)],
        ERROR_MODE: [(od.UNSIGNED8, 0)],
        ERROR_VALUE: [(od.UNSIGNED8, 0xFF)],
    }.items():
        entry = record(index, [data_type for data_type, _ in entries])
        for sub, default in enumerate([len(entries), *(default for _, default in entries)]):
            entry[sub].default = default
        objects.add_object(entry)
    return objects


def serve(network: canopen.Network, node_id: int, inputs_file: Path, state_file: Path) -> None:
    node = canopen.LocalNode(node_id, dictionary(node_id))
    network.add_node(node)
    inputs, outputs = node.tpdo[1], node.rpdo[1]
    inputs.read()
    outputs.read()

    def setting(index: int, sub: int = 1) -> int:
        return int.from_bytes(node.get_data(index, sub), "little")

    def on_sync(*_: object) -> None:
        is_valid = setting(0x1800) & ~RTR_NOT_ALLOWED == inputs.cob_id
        if node.nmt.state == "OPERATIONAL" and is_valid and setting(0x1800, 2) == AT_SYNC:
            inputs.transmit()

    network.subscribe(SYNC, on_sync)
    node.nmt.state = "INITIALISING"
    node.nmt.state = "PRE-OPERATIONAL"
    while True:
        # The file is empty for a moment while it is written.
        if text := inputs_file.read_text():
            inputs[0].raw = int(text)
        state = {
            "nmt": node.nmt.state,
            "outputs": outputs[0].raw,
            "heartbeat_consumer": setting(HEARTBEAT_CONSUMER),
            "error_mode": setting(ERROR_MODE),
            "error_value": setting(ERROR_VALUE),
        }
        draft = state_file.with_suffix(".new")
        draft.write_text(json.dumps(state))
        draft.replace(state_file)
        time.sleep(POLL_S)


def main(bus: str, node_id: str, inputs_file: str, state_file: str) -> None:
    with connected(bus) as network:
        serve(network, int(node_id), Path(inputs_file), Path(state_file))


if __name__ == "__main__":
    main(*sys.argv[1:])
