"""A trajectory's way to the supervisor, in parts, and what becomes of it."""

from collections.abc import Iterable, Iterator
from itertools import count, islice

from .connection import LONGEST_LINE, Connection
from .errors import Aborted, Cancelled
from .messages import Line, State, Vector, floats

# In bytes of JSON: the longest float with its comma, and bounds on the keys and brackets of a point and of a line.
LONGEST_NUMBER = 25
POINT_OVERHEAD = 32
LINE_OVERHEAD = 128


def parts(joints: int, t: Vector, **columns: Iterable[Vector] | None) -> Iterator[Line]:
    """The fields of each line of a trajectory. They are made as they are needed, so a long one stalls nothing."""
    given = {name: rows for name, rows in columns.items() if rows is not None}
    size = (LONGEST_LINE - LINE_OVERHEAD) // (POINT_OVERHEAD + LONGEST_NUMBER * (1 + joints * len(given)))
    points = _points(floats(t), given)
    for first in count(step=size):
        batch = list(islice(points, size))
        # After a full part the last may be empty, which the protocol allows.
        more = len(batch) == size
        yield {"from": first, "more": more, "points": batch}
        if not more:
            return


def _points(times: list[float], columns: dict[str, Iterable[Vector]]) -> Iterator[Line]:
    rows = {name: list(column) for name, column in columns.items()}
    for name, column in rows.items():
        if len(column) != len(times):
            raise ValueError(f"there are {len(times)} times, and `{name}` has {len(column)} rows")
    for index, t in enumerate(times):
        yield {"t": t} | {name: floats(column[index]) for name, column in rows.items()}


class AsyncExecution:
    """One trajectory, as `AsyncClient.start` gives it."""

    seq: int
    """Its number, as in `State.trajectory`."""
    seconds: float
    """How long it takes once it is retimed for the arm, if no pause or override slows it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.seq = connection.next_seq()
        self._answers = connection.expect(self.seq)

    async def wait(self) -> State:
        """Wait until its last pose has been sent to the drives. Raises `Cancelled`, `Aborted` or `Shutdown`."""
        await self._connection.until(lambda: len(self._answers) > 1)
        self._check(self._answers[1])
        return self._connection.state

    async def _accepted(self) -> None:
        await self._connection.until(lambda: self._answers)
        self._check(self._answers[0])
        self.seconds = self._answers[0]["seconds"]

    def _check(self, answer: Line) -> None:
        if error := self._connection.error_in(answer):
            raise error
        if answer["status"] == "cancelled":
            raise Cancelled("the trajectory was cancelled, or replaced by a newer one")
        if answer["status"] == "aborted":
            reason = "the trajectory was aborted: the drives were disabled, or the guard let the arm go no further"
            raise self._connection.state.shutdown or Aborted(reason)
