"""One trajectory's life in the node, from its upload until the arm has settled."""

import asyncio
import time
from collections.abc import Callable

from ..client import AsyncClient
from ..errors import Aborted, ArmwardenError, Cancelled, Disconnected, Shutdown
from ..trajectory import AsyncExecution
from .tolerances import Tolerances
from .tracking import Tracking
from .waypoints import GoalFailed, Result, Waypoints

PREEMPTED = "the goal was cancelled, or replaced by a newer trajectory"


class Goal:
    """A trajectory from the action or from the topic. One from the topic has no tolerances and no feedback."""

    def __init__(
        self,
        arm: AsyncClient,
        waypoints: Waypoints,
        tolerances: Tolerances | None = None,
        feedback: Callable[[Tracking], None] = lambda _: None,
    ) -> None:
        self._arm, self._waypoints, self._tolerances, self._feedback = arm, waypoints, tolerances, feedback
        self._execution: AsyncExecution | None = None
        self._stopped_for: GoalFailed | None = None

    def stop(self, failure: GoalFailed | None = None) -> None:
        """Have the arm come to rest on its path. The goal then fails for the first reason that was given."""
        self._stopped_for = self._stopped_for or failure or GoalFailed(Result.INVALID_GOAL, PREEMPTED)

    def track(self, tracking: Tracking) -> None:
        """Take in the newest state, which counts only while this trajectory plays."""
        progress = tracking.state.trajectory
        if self._tolerances and self._execution and progress and progress.seq == self._execution.seq:
            self._feedback(tracking)
            if violation := self._tolerances.path.violation(tracking.position_error, tracking.velocity_error):
                self.stop(GoalFailed(Result.PATH_TOLERANCE_VIOLATED, f"at {progress.t:.2f} s, {violation}"))

    async def run(self, is_newest: Callable[[], bool]) -> None:
        """Return once the arm has arrived, or raise `GoalFailed`."""
        try:
            await self._play(is_newest)
            if self._tolerances:
                await self._settle(self._tolerances)
        except Cancelled:
            self.stop()
        except (Aborted, Shutdown, Disconnected) as error:
            # The action has no code for a fault. An arm that has stopped short of its goal has left its path.
            raise GoalFailed(
                Result.PATH_TOLERANCE_VIOLATED if self._execution else Result.INVALID_GOAL, str(error)
            ) from error
        except (ArmwardenError, ValueError) as error:
            raise GoalFailed(Result.INVALID_GOAL, str(error)) from error
        if self._stopped_for:
            raise self._stopped_for

    async def _play(self, is_newest: Callable[[], bool]) -> None:
        # The supervisor's `cancel` is for all trajectories. So while a newer one is being checked, that is left to
        # replace this one, and only if it fails is this one cancelled.
        async def cancel_when_stopped() -> None:
            await self._arm.wait_for(lambda _: self._stopped_for and is_newest())
            await self._arm.cancel()

        cancelling = asyncio.create_task(cancel_when_stopped())
        try:
            points = self._waypoints
            self._execution = await self._arm.start(points.t, points.q, points.v, points.a)
            await self._execution.wait()
        finally:
            cancelling.cancel()
            await asyncio.gather(cancelling, return_exceptions=True)

    async def _settle(self, tolerances: Tolerances) -> None:
        """Wait until the arm is within the goal's tolerances of the last point."""
        deadline = time.monotonic() + tolerances.goal_time
        state = self._arm.state
        while not self._stopped_for:
            if shutdown := state.shutdown:
                raise shutdown
            errors = [goal - q for goal, q in zip(self._waypoints.q[-1], state.q)]
            violation = tolerances.goal.violation(errors, state.v) if state.q else "the drives do not report"
            if not violation:
                return
            if time.monotonic() > deadline:
                raise GoalFailed(
                    Result.GOAL_TOLERANCE_VIOLATED, f"{tolerances.goal_time:g} s after the end, {violation}"
                )
            state = await self._arm.next_state()
            if state.trajectory:
                self.stop()
