"""The lines of one connection: it reads all that comes, pings, and keeps within the limits of size and rate."""

import asyncio
import contextlib
import itertools
import json
import math
import time
from collections.abc import Callable
from weakref import WeakValueDictionary

from .errors import ArmwardenError, Disconnected, Refused, Rejected, Timeout
from .messages import Cell, Line, State, known_fields

VERSION = 1
LONGEST_LINE = 65_536  # bytes, its end included
# The supervisor allows 2,000 lines a second after a burst of 4,096. The rest is for lines that the network bunches.
LINES_PER_SECOND = 1800
LINES_AT_ONCE = 1024
PING_PERIOD = 0.5  # s
# Silence is counted in pings and not in seconds, so that a stall of our own is not blamed on the supervisor.
UNANSWERED_PINGS = 10
CLOSE_TIMEOUT = 1.0  # s for the last lines to leave

_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


class Answers(list[Line]):
    """The lines that have come for one request. Unlike a plain list, it can be referred to weakly."""


class Connection:
    """Control of the arm, from `greet` to `close`."""

    cell: Cell
    state: State
    """The newest. No older one is kept."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count(1)
        self._expected: WeakValueDictionary[int | None, Answers] = WeakValueDictionary()
        self._news = asyncio.Event()
        self._end: str | None = None  # why the connection has ended
        self._unanswered_pings = 0
        self._paid_until = 0.0  # when the lines sent so far would have left at the allowed rate
        self._tasks = [asyncio.create_task(self._listen()), asyncio.create_task(self._ping())]

    async def greet(self) -> None:
        """Ask for control, and wait for the welcome and the first state."""
        refusals = self.expect(None)
        self.send("hello", version=VERSION)
        await self.until(lambda: refusals or hasattr(self, "state"))
        if refusals:
            raise Refused(**known_fields(Refused, refusals[0]))

    async def close(self) -> None:
        self._ended("the connection is closed")
        await asyncio.wait(self._tasks)
        with contextlib.suppress(OSError, asyncio.TimeoutError):
            await asyncio.wait_for(self._writer.wait_closed(), CLOSE_TIMEOUT)
        self._writer.transport.abort()

    def next_seq(self) -> int:
        return next(self._numbers)

    def expect(self, seq: int | None) -> Answers:
        """Collects the answers with this `seq`, or with none, for as long as the caller keeps the result."""
        return self._expected.setdefault(seq, Answers())

    def send(self, kind: str, **fields: object) -> None:
        """Queue a line. A caller that sends many calls `drain` after each."""
        self._check_open()
        line = _encode({"type": kind, **fields}).encode() + b"\n"
        if len(line) > LONGEST_LINE:
            raise ValueError(f"this `{kind}` takes {len(line)} bytes, and a line holds {LONGEST_LINE}")
        self._writer.write(line)
        self._paid_until = max(self._paid_until, time.monotonic()) + 1 / LINES_PER_SECOND

    async def drain(self) -> None:
        """Wait until the rate limit and the socket have room. It always lets the answers be read."""
        await asyncio.sleep(self._paid_until - LINES_AT_ONCE / LINES_PER_SECOND - time.monotonic())
        # The reader finds the same failure, and knows more of its reason.
        with contextlib.suppress(OSError):
            await self._writer.drain()

    async def until(self, condition: Callable[[], object], timeout: float | None = None, what: str = "") -> None:
        """Wait for a `condition`, which is tried whenever lines have come."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not condition():
            self._check_open()
            if time.monotonic() > deadline:
                raise Timeout(f"waited {timeout:g} s for {what}, and the mode is {self.state.mode}")
            await self._news.wait()

    async def next_state(self) -> State:
        seen = self.state
        await self.until(lambda: self.state is not seen)
        return self.state

    def error_in(self, answer: Line, t: float = 0.0) -> ArmwardenError | None:
        """What an answer objects to, if anything. `t` is the request's time, for an answer that states none."""
        if answer["type"] == "refused":
            shutdown = self.state.shutdown if answer["code"] in ("latched", "not-running") else None
            return shutdown or Refused(**known_fields(Refused, answer))
        if violation := answer.get("violation"):
            return Rejected(**known_fields(Rejected, violation | {"t": answer.get("t", t)}))
        return None

    def _check_open(self) -> None:
        if self._end:
            raise Disconnected(self._end)

    def _ended(self, reason: str) -> None:
        if not self._end:
            self._end = reason
            self._writer.close()
            for task in self._tasks:
                task.cancel()
            self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news.clear()

    async def _listen(self) -> None:
        try:
            while (text := await self._reader.readline()).endswith(b"\n"):
                self._take(json.loads(text))
            self._ended("the supervisor closed the connection")
        except OSError as error:
            self._ended(f"the connection broke: {error}")
        except (ValueError, KeyError, TypeError) as error:
            self._ended(f"the supervisor sent a line that this client cannot read: {error!r}")

    def _take(self, line: Line) -> None:
        self._unanswered_pings = 0
        match line["type"]:
            case "state":
                self.state = State.parse(line)
            case "welcome":
                self.cell = Cell.parse(line)
            case "refused" if line["code"] in ("rate", "silent"):
                self._ended(f"the supervisor ended the connection: {line['reason']}")
            case "refused" | "verdict" | "trajectory" | "accessory":
                self.expect(line.get("seq")).append(line)
        self._announce()

    async def _ping(self) -> None:
        while self._unanswered_pings < UNANSWERED_PINGS:
            await asyncio.sleep(PING_PERIOD)
            self.send("ping")
            self._unanswered_pings += 1
        self._ended(f"the supervisor has said nothing for {UNANSWERED_PINGS * PING_PERIOD:g} s")
        # Lines that it does not read would keep the socket open, and `drain` waiting.
        self._writer.transport.abort()
