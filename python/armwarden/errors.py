"""What can go wrong between a client and the supervisor."""

from dataclasses import dataclass


class ArmwardenError(Exception):
    """The base of this package's errors."""


class Disconnected(ArmwardenError, ConnectionError):
    """The supervisor cannot be reached, or the connection has ended."""


class Timeout(ArmwardenError, TimeoutError):
    """The arm did not reach a state in time."""


class Cancelled(ArmwardenError):
    """A trajectory was cancelled, or replaced by a newer one."""


class Aborted(ArmwardenError):
    """A trajectory was given up with no shutdown: the drives were disabled, or the guard let the arm go no further."""


@dataclass(eq=False)
class Refused(ArmwardenError):
    """A request was not taken in. That is no violation. The protocol lists each `code`."""

    code: str
    reason: str

    def __str__(self) -> str:
        return f"{self.reason} [{self.code}]"


@dataclass(eq=False)
class Rejected(ArmwardenError):
    """A trajectory, a setpoint or a target would break a rule."""

    t: float
    """In s, from the start of the trajectory or the stream. For a target, the time that it was stamped with."""
    rule: str
    joint: str | None
    value: float | None
    limit: float | None
    reason: str

    def __str__(self) -> str:
        return f"at {self.t:.2f} s, {self.reason} [{self.rule}]"


@dataclass(eq=False)
class Shutdown(ArmwardenError):
    """The supervisor has shut the arm down. Only the local operator can reset it."""

    t: float
    """The supervisor's uptime in the state that showed it, in s."""
    cause: str
    reason: str

    def __str__(self) -> str:
        return f"the arm is shut down: {self.reason} [{self.cause}]"
