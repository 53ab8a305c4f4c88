"""Reads and rewrites a recording with the public MCAP packages, knowing nothing but its schemas.

recording.py read RECORDING CANDUMP     print what the recording and its export hold, as JSON
recording.py bag RECORDING BAG         print what `rosbags` finds in the recording's bag, as JSON
recording.py forge RECORDING COPY WHAT  copy it without /memory, with a state that is `unfit` or `impossible`
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import can
import jsonschema
import msgpack
from mcap.reader import NonSeekingReader, make_reader
from mcap.well_known import MessageEncoding
from mcap.writer import CompressionType, Writer
from mcap_ros1.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore


def decode(path: str) -> dict[str, list[Any]]:
    """Each topic's messages, found through the file's indexes and decoded by their schemas."""
    topics: dict[str, list[Any]] = {}
    ros = DecoderFactory()
    with open(path, "rb") as file:
        reader = make_reader(file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages():
            assert schema is not None
            if channel.message_encoding == MessageEncoding.JSON:
                value = json.loads(message.data)
                jsonschema.validate(value, json.loads(schema.data))
            else:
                decoder = ros.decoder_for(channel.message_encoding, schema)
                assert decoder is not None
                value = decoder(message.data)
            topics.setdefault(channel.topic, []).append(value)
        assert sum(1 for _ in reader.iter_messages(topics=["/joints"])) == len(topics["/joints"])
        summary = reader.get_summary()
        assert summary is not None and summary.statistics is not None
        count = sum(map(len, topics.values()))
        assert summary.statistics.message_count == count
        file.seek(0)
        assert sum(1 for _ in NonSeekingReader(file, validate_crcs=True).iter_messages()) == count
    return topics


def read(recording: str, candump: str) -> None:
    topics = decode(recording)
    steps = [step for cycle in topics["/cycles"] for step in cycle.steps]
    frames = [(step.id, bytes(step.data), step.kind < step.TO_PLANNER) for step in steps if step.kind < step.INPUT]
    exported = [(frame.arbitration_id, bytes(frame.data), frame.is_rx) for frame in can.LogReader(candump)]
    joints = [joint for arm in topics["/joints"] for joint in arm.joints if not math.isnan(joint.commanded)]
    found = {
        "cell": topics["/header"][0]["cell"],
        "follows_at_first": msgpack.unpackb(topics["/state"][0].msgpack)["situation"]["following"],
        "last_mode": msgpack.unpackb(topics["/status"][-1].msgpack)["mode"],
        "cycles": sum(step.kind == step.INPUT and msgpack.unpackb(step.data) == "Tick" for step in steps),
        "samples": len(topics["/samples"]),
        "greatest_lag": max(abs(joint.sent - joint.position) for joint in joints),
        "last_alarm": [event["message"] for event in topics["/events"] if event["severity"] == "alarm"][-1],
        "frames": len(frames),
        "export_agrees": exported == frames,
    }
    print(json.dumps(found))


def bag(recording: str, path: str) -> None:
    topics: dict[str, dict[int, Any]] = {}
    standard = get_typestore(Stores.ROS2_JAZZY)
    with AnyReader([Path(path)]) as reader:
        for connection, time, data in reader.messages():
            # The bag's own definitions must be those of ROS 2.
            assert reader.typestore.hash_rihs01(connection.msgtype) == standard.hash_rihs01(connection.msgtype)
            topics.setdefault(connection.topic, {})[time] = standard.deserialize_cdr(data, connection.msgtype)
    states, (time, poses) = topics["/joint_states"], max(topics["/tf"].items())
    recorded = [[joint.position for joint in arm.joints] for arm in decode(recording)["/joints"]]
    links = {}
    for link in poses.transforms:
        at, turn = link.transform.translation, link.transform.rotation
        links[link.child_frame_id] = [at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z]
    found = {
        "urdf": next(iter(topics["/robot_description"].values())).data,
        "names": states[time].name,
        "states": len(states),
        "poses": len(topics["/tf"]),
        "positions_agree": {tuple(state.position) for state in states.values()}
        >= {tuple(q) for q in recorded if not any(map(math.isnan, q))},
        "last_pose": {"q": list(states[time].position), "links": links},
    }
    print(json.dumps(found))


def forge(recording: str, copy: str, what: str) -> None:
    with open(recording, "rb") as file, open(copy, "wb") as out:
        writer = Writer(out, compression=CompressionType.LZ4)
        writer.start()
        channels: dict[str, int] = {}
        for _, channel, message in NonSeekingReader(file).iter_messages(log_time_order=False):
            data = message.data
            if channel.topic == "/memory":
                continue
            if channel.topic == "/state":
                state = msgpack.unpackb(data[4:])
                if what == "unfit":
                    del state["situation"]["following"]
                else:
                    state["situation"]["counters"]["cycles"] = 2**64 - 1
                packed = msgpack.packb(state)
                data = len(packed).to_bytes(4, "little") + packed
            if channel.topic not in channels:
                channels[channel.topic] = writer.register_channel(channel.topic, channel.message_encoding, 0)
            writer.add_message(channels[channel.topic], message.log_time, data, message.publish_time)
        writer.finish()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    if sys.argv[1] == "read":
        read(*sys.argv[2:])
    elif sys.argv[1] == "bag":
        bag(*sys.argv[2:])
    else:
        forge(*sys.argv[2:])
