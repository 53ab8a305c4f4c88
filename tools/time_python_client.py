#!/usr/bin/env python3
"""Time the Python client against a simulated cell that takes trajectories and targets.

python3 tools/time_python_client.py tls://localhost:7402 cell/tls
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import armwarden

WAYPOINTS = 100_000
SECONDS = 100.0  # of the trajectory, which is cancelled once it has been accepted
CALLS = 500


def time_follow(arm: armwarden.Client) -> None:
    target, seconds = np.array(arm.enable().sent), []
    for _ in range(CALLS):
        arm.next_state()
        began = time.perf_counter()
        arm.follow(target)
        seconds.append(time.perf_counter() - began)
    arm.finish()
    median, high = 1e3 * np.percentile(seconds, [50, 99])
    print(f"follow: {median:.2f} ms at the median, and {high:.2f} ms at the 99th percentile")


def time_upload(arm: armwarden.Client) -> None:
    t, rate, way = np.linspace(0, SECONDS, WAYPOINTS), np.pi / SECONDS, np.full(len(arm.cell.joints), 0.1)
    shares = [1 - np.cos(rate * t), rate * np.sin(rate * t), rate**2 * np.cos(rate * t)]
    q, v, a = (np.outer(share / 2, way) for share in shares)
    for name, derivatives in [("positions", []), ("positions, speeds and accelerations", [v, a])]:
        start = np.array(arm.enable().sent)
        began = time.perf_counter()
        arm.start(t, start + q, *derivatives)
        print(f"{WAYPOINTS} waypoints with {name}: accepted after {time.perf_counter() - began:.2f} s")
        arm.disable()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the Python client against a simulated cell.")
    parser.add_argument("address", help="the supervisor, as tls://HOST:PORT")
    parser.add_argument("tls", type=Path, help="the folder with ca.pem, planner.pem and planner.key")
    args = parser.parse_args()
    with armwarden.connect(args.address, args.tls) as client:
        time_follow(client)
        time_upload(client)
