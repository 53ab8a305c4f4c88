"""The client for asyncio. All of the logic is here, and the blocking client wraps it."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, Protocol

from .connection import Answers, Connection
from .errors import Cancelled, Disconnected
from .messages import Cell, State, Vector, floats
from .trajectory import AsyncExecution, parts
from .transport import Folder, open_socket

ENABLE_TIMEOUT = 30.0  # s for the drives to power up


class AsyncSend(Protocol):
    """Sends a stream's next setpoint, and waits until the one after it is due."""

    async def __call__(self, q: Vector, v: Vector | None = None, tau: Vector | None = None) -> None: ...


@contextlib.asynccontextmanager
async def connect_async(
    address: str, tls: Folder | None = None, *, certificate: str = "planner"
) -> AsyncIterator["AsyncClient"]:
    """Hold control of the arm for an `async with` block. Leaving it cancels any trajectory, and disables the drives.

    `address` is tls://HOST:PORT or tcp://HOST:PORT. For TLS, the folder `tls` has `ca.pem`, and the `.pem` and `.key`
    files of the `certificate`.
    """
    connection = Connection(*await open_socket(address, tls, certificate))
    try:
        await connection.greet()
        yield AsyncClient(connection)
    finally:
        await connection.close()


def _power_is_withheld(state: State) -> bool:
    """Whether only the end of a protective stop can let the drives power up."""
    return bool(state.protective_stop) and not (state.is_enabled or state.cause)


class AsyncClient:
    """The planner in control of one arm. Vectors are in SI units, and in the order of `cell.joints`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._enabling, self._uploading = asyncio.Lock(), asyncio.Lock()
        # Whether we have asked for the drives, and for which period. The mode alone may be the last planner's.
        self._has_enabled = False
        self._period: float | None = None
        # The `seq` of the newest trajectory, and of the newest that `cancel` applies to.
        self._newest = self._cancelled = 0
        # Each setpoint or target whose verdict has yet to be looked at, with its time.
        self._unchecked: deque[tuple[float, Answers]] = deque()

    @property
    def cell(self) -> Cell:
        """The joints with their limits, and what the cell takes."""
        return self._connection.cell

    @property
    def state(self) -> State:
        """The newest state. One comes every `cell.state_period`."""
        return self._connection.state

    async def next_state(self) -> State:
        """Wait for a state that is newer than the present one."""
        return await self._connection.next_state()

    async def wait_for(self, condition: Callable[[State], object], timeout: float | None = None) -> State:
        """Wait for a state that meets the `condition`, for at most `timeout` seconds."""
        await self._connection.until(lambda: condition(self.state), timeout, "a state")
        return self.state

    async def enable(self, period: float | None = None) -> State:
        """Power the drives, unless they are, and give a state to plan from. The methods that move the arm call it.

        `period` is the seconds between setpoints. For a new one, the drives are first disabled as by `finish`.
        They do not power up in a protective stop, so this waits for the end of that.
        """
        async with self._enabling:
            if self._has_enabled and self.state.is_enabled:
                if period in (None, self._period):
                    return self.state
                await self.finish()
            # The last planner's setpoints may still be playing.
            await self.next_state()
            if shutdown := (await self.wait_for(lambda state: not state.is_busy)).shutdown:
                raise shutdown
            refusals = self._connection.expect(None)
            self._unchecked.clear()
            self._connection.send("enable", period=None if period is None else float(period))
            self._has_enabled, self._period = True, period
            while not (refusals or self.state.cause or self.state.is_enabled):
                await self._connection.until(lambda: refusals or not _power_is_withheld(self.state))
                await self._connection.until(
                    lambda: refusals or self.state.cause or self.state.is_enabled or self.state.protective_stop,
                    ENABLE_TIMEOUT,
                    "the drives to power up",
                )
            if error := self._connection.error_in(refusals[0]) if refusals else self.state.shutdown:
                raise error
            return self.state

    async def finish(self) -> State:
        """Let all that has been sent play to its end, and then disable the drives."""
        self._has_enabled = False
        self._connection.send("finish")
        while (await self.next_state()).is_busy:
            self._check_verdicts()
        self._check_verdicts()
        return self.state

    async def disable(self) -> State:
        """Brake now, and disable the drives."""
        self._brake()
        await self.next_state()
        return await self.wait_for(lambda state: not state.is_busy)

    async def execute(
        self, t: Vector, q: Iterable[Vector], v: Iterable[Vector] | None = None, a: Iterable[Vector] | None = None
    ) -> State:
        """Play a trajectory to its end. `t` has the seconds from its start, and the others have a row for each time.

        If the first time is later than zero, the way there is part of it. It replaces any that plays, once it has
        passed its check. Interrupting this call cancels it.
        """
        execution = await self.start(t, q, v, a)
        with self._cancelled_if_interrupted(execution):
            return await execution.wait()

    async def start(
        self, t: Vector, q: Iterable[Vector], v: Iterable[Vector] | None = None, a: Iterable[Vector] | None = None
    ) -> AsyncExecution:
        """As `execute`, but it returns as the trajectory begins to play."""
        execution = AsyncExecution(self._connection)
        self._newest = execution.seq
        with self._cancelled_if_interrupted(execution):
            # The supervisor collects the parts of one trajectory at a time.
            async with self._uploading:
                # Unlike the same wait in `enable`, this one ends with a `cancel`.
                await self.wait_for(lambda state: not _power_is_withheld(state) or execution.seq <= self._cancelled)
                if execution.seq > self._cancelled:
                    await self.enable()
                for part in parts(len(self.cell.joints), t, q=q, v=v, a=a):
                    # The supervisor's `cancel` reaches only those that it has whole.
                    if execution.seq <= self._cancelled:
                        raise Cancelled("the trajectory was cancelled before all of it was sent")
                    self._connection.send("trajectory", seq=execution.seq, **part)
                    await self._connection.drain()
            await execution._accepted()
        return execution

    async def pause(self) -> None:
        """Have the trajectory come to rest on its path. Like the next three, it does not wait for the arm."""
        await self._tell("pause")

    async def resume(self) -> None:
        """Go on after a pause."""
        await self._tell("resume")

    async def cancel(self) -> None:
        """Have the trajectory come to rest on its path, and discard it and any that wait."""
        self._cancel()
        await self._connection.drain()

    async def override(self, scale: float) -> None:
        """Slow trajectories and targets to this share of their speed, from 0 to 1."""
        if not 0 <= scale <= 1:
            raise ValueError(f"the override is a share from 0 to 1, and not {scale}")
        await self._tell("override", scale=float(scale))

    @contextlib.asynccontextmanager
    async def stream(self, period: float, lead: float = 0.0) -> AsyncIterator[AsyncSend]:
        """Gives `send(q, v=None, tau=None)`, for setpoints `period` seconds apart. They go out `lead` seconds early.

        They must start where the arm is, and end at rest. The end of the block is a `finish`. After an exception, as
        for the first setpoint that is rejected or refused, the arm brakes and is disabled.
        """
        await self.enable(period)
        began, count = 0.0, 0

        async def send(q: Vector, v: Vector | None = None, tau: Vector | None = None) -> None:
            nonlocal began, count
            began, t = began or time.monotonic(), count * float(period)
            claims = {name: floats(values) for name, values in (("v", v), ("tau", tau)) if values is not None}
            await self._propose("setpoint", t, t=began + t, q=floats(q), **claims)
            count += 1
            await asyncio.sleep(began + count * period - lead - time.monotonic())

        try:
            yield send
            await self.finish()
        except BaseException:
            # A stream that merely ended in motion would latch the supervisor.
            with contextlib.suppress(Disconnected):
                self._brake()
            raise

    async def follow(
        self, q: Vector | Iterable[Vector], period: float | None = None, *, t: float | None = None
    ) -> None:
        """Send a target: the pose to be at now. With a `period`, `q` is a chunk of poses so many seconds apart.

        `t` is when it was made, on `time.monotonic()`, and by default now. This does not wait for the verdict. If an
        earlier target has been rejected or refused, that is raised once, after this one is sent.
        """
        rows: Any = [q] if period is None else q
        poses = [floats(row) for row in rows]
        await self.enable()
        made = time.monotonic() if t is None else float(t)
        await self._propose("targets", made, t=made, q=poses, period=None if period is None else float(period))

    async def grip(self, name: str, closed: bool = True) -> None:
        """Close or open a gripper. It returns when the command has been passed on, before the fingers have moved."""
        await self._ask("grip", name=name, closed=bool(closed))

    async def output(self, name: str, rpdo: int, data: Iterable[int]) -> None:
        """Send these bytes to a CANopen accessory, as its RPDO 1 to 4."""
        await self._ask("output", name=name, rpdo=int(rpdo), data=[int(byte) for byte in data])

    async def _tell(self, kind: str, **fields: object) -> None:
        self._connection.send(kind, **fields)
        await self._connection.drain()

    async def _ask(self, kind: str, **fields: object) -> None:
        seq = self._connection.next_seq()
        answers = self._connection.expect(seq)
        await self._tell(kind, seq=seq, **fields)
        await self._connection.until(lambda: answers)
        if error := self._connection.error_in(answers[0]):
            raise error

    async def _propose(self, kind: str, reported_time: float, **fields: object) -> None:
        """Send a setpoint or targets, and look at the verdicts that have come so far."""
        seq = self._connection.next_seq()
        self._connection.send(kind, seq=seq, **fields)
        self._unchecked.append((reported_time, self._connection.expect(seq)))
        await self._connection.drain()
        self._check_verdicts()

    def _check_verdicts(self) -> None:
        """Raise a shutdown, or else the first objection among the verdicts that have come."""
        first = None
        while self._unchecked and self._unchecked[0][1]:
            t, answers = self._unchecked.popleft()
            first = first or self._connection.error_in(answers[0], t)
        if shutdown := self.state.shutdown:
            raise shutdown from first
        if first:
            raise first

    def _brake(self) -> None:
        self._has_enabled, self._cancelled = False, self._newest
        self._unchecked.clear()
        self._connection.send("disable")

    def _cancel(self) -> None:
        self._cancelled = self._newest
        self._connection.send("cancel")

    @contextlib.contextmanager
    def _cancelled_if_interrupted(self, execution: AsyncExecution) -> Iterator[None]:
        try:
            yield
        except asyncio.CancelledError:
            # `cancel` would take a newer one along, which is about to replace this one anyway.
            if execution.seq == self._newest:
                with contextlib.suppress(Disconnected):
                    self._cancel()
            raise
