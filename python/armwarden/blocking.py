"""The blocking client. The asyncio one runs on a thread of its own, so it pings and reads while the caller is busy."""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from .client import AsyncClient, connect_async
from .errors import Disconnected
from .messages import Cell, State, Vector
from .trajectory import AsyncExecution
from .transport import Folder

P = ParamSpec("P")
T = TypeVar("T")


class Send(Protocol):
    """Sends a stream's next setpoint, and waits until the one after it is due."""

    def __call__(self, q: Vector, v: Vector | None = None, tau: Vector | None = None) -> None: ...


class _LoopThread:
    """An event loop on a thread of its own."""

    def __init__(self) -> None:
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._stop = asyncio.Event()

        async def serve() -> None:
            started.set_result(asyncio.get_running_loop())
            await self._stop.wait()

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), name="armwarden", daemon=True)
        self._thread.start()
        self._loop = started.result()
        # Held to hand over a call, so that none can slip in behind `close` and wait for ever.
        self._lock = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        with self._lock:
            if self._is_closed:
                coroutine.close()
                raise Disconnected("the connection is closed")
            future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return future.result()
        except CancelledError:
            raise Disconnected("the connection is closed") from None
        finally:
            # After Ctrl-C it is still running.
            future.cancel()

    @contextlib.contextmanager
    def enter(self, manager: contextlib.AbstractAsyncContextManager[T]) -> Iterator[T]:
        """`async with`, for a manager that swallows no exception."""
        value = self.run(manager.__aenter__())
        try:
            yield value
        except BaseException as error:
            self.run(manager.__aexit__(type(error), error, error.__traceback__))
            raise
        self.run(manager.__aexit__(None, None, None))


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    """The method of `Client` that runs this one of `AsyncClient`, with the same signature and documentation."""

    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._loop.run(method(self._client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


@contextlib.contextmanager
def connect(address: str, tls: Folder | None = None, *, certificate: str = "planner") -> Iterator["Client"]:
    """Hold control of the arm for a `with` block. The arguments are those of `connect_async`."""
    manager = connect_async(address, tls, certificate=certificate)
    with contextlib.closing(_LoopThread()) as loop, loop.enter(manager) as client:
        yield Client(loop, client)


class Execution:
    """One trajectory, as `Client.start` gives it. See `AsyncExecution`."""

    def __init__(self, loop: _LoopThread, execution: AsyncExecution) -> None:
        self._loop, self._execution = loop, execution
        self.seq, self.seconds = execution.seq, execution.seconds

    def wait(self) -> State:
        """Wait until its last pose has been sent to the drives. Raises `Cancelled`, `Aborted` or `Shutdown`."""
        return self._loop.run(self._execution.wait())


class Client:
    """`AsyncClient`, with methods that block. Any thread may call them, as to pause what another executes."""

    def __init__(self, loop: _LoopThread, client: AsyncClient) -> None:
        self._loop, self._client = loop, client

    @property
    def cell(self) -> Cell:
        """The joints with their limits, and what the cell takes."""
        return self._client.cell

    @property
    def state(self) -> State:
        """The newest state. One comes every `cell.state_period`."""
        return self._client.state

    next_state = _blocking(AsyncClient.next_state)
    wait_for = _blocking(AsyncClient.wait_for)
    enable = _blocking(AsyncClient.enable)
    finish = _blocking(AsyncClient.finish)
    disable = _blocking(AsyncClient.disable)
    execute = _blocking(AsyncClient.execute)
    pause = _blocking(AsyncClient.pause)
    resume = _blocking(AsyncClient.resume)
    cancel = _blocking(AsyncClient.cancel)
    override = _blocking(AsyncClient.override)
    follow = _blocking(AsyncClient.follow)
    grip = _blocking(AsyncClient.grip)
    output = _blocking(AsyncClient.output)

    def start(
        self, t: Vector, q: Iterable[Vector], v: Iterable[Vector] | None = None, a: Iterable[Vector] | None = None
    ) -> Execution:
        """As `execute`, but it returns as the trajectory begins to play."""
        return Execution(self._loop, self._loop.run(self._client.start(t, q, v, a)))

    @contextlib.contextmanager
    def stream(self, period: float, lead: float = 0.0) -> Iterator[Send]:
        """Gives `send(q, v=None, tau=None)`, for setpoints `period` seconds apart. See `AsyncClient.stream`."""
        with self._loop.enter(self._client.stream(period, lead)) as send:
            yield lambda q, v=None, tau=None: self._loop.run(send(q, v, tau))
