#!/usr/bin/env python3
"""Move the arm to a pose, as a network planner. docs/planner-protocol.md explains each line.

python3 examples/planner.py tls://localhost:7402 cell/tls --to 0.3 0.2 -0.2 0.4 -0.3 0.4 -0.5
"""

import argparse
import asyncio
import json
import math
import ssl
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Line = dict[str, Any]

PERIOD = 0.02  # s between setpoints
PACE = 0.5  # the share of each job limit that a move uses


class Supervisor:
    """A connection to Armwarden."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    def send(self, kind: str, **fields: object) -> None:
        self.writer.write(json.dumps({"type": kind, **fields}).encode() + b"\n")

    async def receive(self) -> Line:
        """The next line. This planner gives up at the first sign of trouble."""
        text = await self.reader.readline()
        if not text:
            raise ConnectionError("the supervisor closed the connection")
        line: Line = json.loads(text)
        if reason := (line.get("violation") or line).get("reason"):
            raise ConnectionError(reason)
        return line

    async def wait_until(self, mode: str) -> list[float]:
        """The measured positions, once the arm is in this mode."""
        while True:
            line = await self.receive()
            if line["type"] == "state":
                if line["mode"] == mode and line["q"]:
                    return list(line["q"])
                self.send("ping")


def move(start: list[float], goal: list[float], joints: list[Line]) -> Iterator[Line]:
    """The setpoints of a straight move with the least jerk, from rest to rest."""
    ways = [to - at for at, to in zip(start, goal, strict=True)]
    # Such a move of length 1 in 1 s has these peaks.
    peaks = [("speed", 1.875), ("acceleration", 5.774), ("jerk", 60.0)]
    seconds = max(
        (peak * abs(way) / (PACE * (joint[limit] or math.inf))) ** (1 / order)
        for way, joint in zip(ways, joints)
        for order, (limit, peak) in enumerate(peaks, start=1)
    )
    steps = math.ceil(seconds / PERIOD) + 1
    for seq in range(steps + 1):
        s = seq / steps
        share, speed = s**3 * (10 - 15 * s + 6 * s**2), 30 * (s * (1 - s)) ** 2 / (steps * PERIOD)
        q = [at + share * way for at, way in zip(start, ways)]
        yield {"seq": seq, "t": seq * PERIOD, "q": q, "v": [speed * way for way in ways]}


async def stream(supervisor: Supervisor, setpoints: Iterator[Line], lead: float) -> None:
    began = time.monotonic()
    for setpoint in setpoints:
        await asyncio.sleep(began + setpoint["t"] - lead - time.monotonic())
        supervisor.send("setpoint", **setpoint)
    supervisor.send("finish")


async def plan(address: str, tls: Path, goal: list[float], lead: float) -> None:
    context = ssl.create_default_context(cafile=tls / "ca.pem")
    context.load_cert_chain(tls / "planner.pem", tls / "planner.key")
    url = urlsplit(address)
    supervisor = Supervisor(*await asyncio.open_connection(url.hostname, url.port, ssl=context))

    supervisor.send("hello", version=1)
    welcome = await supervisor.receive()
    if len(goal) != len(welcome["joints"]):
        raise ValueError(f"--to needs {len(welcome['joints'])} positions")
    await supervisor.wait_until("idle")
    supervisor.send("enable", period=PERIOD)
    start = await supervisor.wait_until("running")
    setpoints = move(start, goal, welcome["joints"])
    _, end = await asyncio.gather(stream(supervisor, setpoints, lead), supervisor.wait_until("idle"))
    print(welcome["cell"], "is at", *(f"{position:.3f}" for position in end))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Move the arm to a pose, as a network planner.")
    parser.add_argument("address", help="the supervisor, as tls://HOST:PORT")
    parser.add_argument("tls", type=Path, help="the folder with ca.pem, planner.pem and planner.key")
    parser.add_argument("--to", type=float, nargs="+", required=True, help="each joint's goal, in rad or m")
    parser.add_argument("--lead", type=float, default=0.0, help="how many seconds ahead to send")
    args = parser.parse_args()
    try:
        asyncio.run(plan(args.address, args.tls, args.to, args.lead))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
