"""Prints the frames of a CAN log as python-can reads it, one on each line.

    can_log.py LOG
"""

import sys

import can


def main(path: str) -> None:
    frames = list(can.LogReader(path))
    for frame in frames:
        # CAN FD has no remote frames, though an ASC log may list one under it.
        kind = (frame.is_extended_id, "remote" if frame.is_remote_frame else frame.is_fd, frame.is_rx)
        text = "error" if frame.is_error_frame else f"{frame.arbitration_id:X} {kind} {frame.data.hex()}"
        print(f"{frame.timestamp - frames[0].timestamp:.4f} {text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
