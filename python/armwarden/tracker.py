"""The client of the tracker's port. Unlike a planner it is trusted: the arm moves if it says that nobody is near."""

import json
import socket
from collections.abc import Iterable
from typing import SupportsFloat

from .errors import Disconnected, Refused
from .messages import Line, Vector, floats, known_fields
from .transport import CONNECT_TIMEOUT, Folder, split_address, tls_context

VERSION = 1

Capsule = tuple[Vector, Vector, SupportsFloat]
"""Two ends [x, y, z] and a radius."""


class Tracker:
    """Tells the supervisor where people are, in m in the cell's world. It holds the port until it is closed.

    Each `t` is when the measurement was made, as `time.time()` gives it. Each report waits for its answer, and raises
    `Refused` or `Disconnected`.
    """

    timeout: float
    """The age in s at which the latest report no longer counts, and the arm makes a protective stop."""

    def __init__(self, address: str, tls: Folder, *, certificate: str = "tracker") -> None:
        """`address` is tls://HOST:PORT. The folder `tls` has `ca.pem`, and the two files of the `certificate`."""
        _, host, port = split_address(address, "tls")
        context = tls_context(tls, certificate)
        try:
            plain = socket.create_connection((host, port), CONNECT_TIMEOUT)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._socket = context.wrap_socket(plain, server_hostname=host)
        except OSError as error:
            raise Disconnected(f"cannot reach {address}: {error}") from error
        self._answers = self._socket.makefile("rb")
        try:
            self.timeout = self._ask(type="hello", version=VERSION)["timeout"]
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Tracker":  # noqa: PYI034, since `Self` needs Python 3.11
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._answers.close()
        self._socket.close()

    def capsules(self, t: float, capsules: Iterable[Capsule]) -> None:
        """Report up to 16 capsules that hold every part of everyone. None means that nobody is there."""
        listed = [{"ends": [floats(start), floats(end)], "radius": float(radius)} for start, end, radius in capsules]
        self._ask(type="report", t=float(t), capsules=listed)

    def points(self, t: float, points: Iterable[Vector]) -> None:
        """Report the [x, y] of all that a planar scan has met, less its background."""
        self._ask(type="report", t=float(t), points=[floats(point) for point in points])

    def blind(self, t: float, reason: str) -> None:
        """Report that it cannot tell who is there, which is a protective stop. The supervisor logs the `reason`."""
        self._ask(type="report", t=float(t), blind=reason)

    def _ask(self, **fields: object) -> Line:
        line = json.dumps(fields, allow_nan=False, separators=(",", ":")).encode() + b"\n"
        try:
            self._socket.sendall(line)
            text = self._answers.readline()
        except OSError as error:
            raise Disconnected(f"the connection broke: {error}") from error
        if not text.endswith(b"\n"):
            raise Disconnected("the supervisor closed the connection")
        answer: Line = json.loads(text)
        if answer["type"] != "refused":
            return answer
        if answer["code"] in ("rate", "silent"):
            raise Disconnected(f"the supervisor ended the connection: {answer['reason']}")
        raise Refused(**known_fields(Refused, answer))
