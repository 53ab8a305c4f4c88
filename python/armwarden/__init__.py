"""A planner's client for Armwarden. `connect` gives the blocking one, and `connect_async` the one for asyncio.

`Tracker` is the client of the other port, on which the supervisor is told where people are.
"""

from .blocking import Client, Execution, connect
from .client import AsyncClient, connect_async
from .errors import Aborted, ArmwardenError, Cancelled, Disconnected, Refused, Rejected, Shutdown, Timeout
from .messages import Accessory, Cell, Joint, Progress, State
from .tracker import Tracker
from .trajectory import AsyncExecution

__all__ = [
    "Aborted",
    "Accessory",
    "ArmwardenError",
    "AsyncClient",
    "AsyncExecution",
    "Cancelled",
    "Cell",
    "Client",
    "Disconnected",
    "Execution",
    "Joint",
    "Progress",
    "Refused",
    "Rejected",
    "Shutdown",
    "State",
    "Timeout",
    "Tracker",
    "connect",
    "connect_async",
]
