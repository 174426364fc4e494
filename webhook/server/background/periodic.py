"""Steps that the server repeats in the background."""

import logging
import time
from collections.abc import Callable
from threading import Thread

from webhook.common.errors import InputError

log = logging.getLogger(__name__)


class PeriodicTask:
    """A step that is run again and again. Each new way in which it fails is logged once."""

    def __init__(self, goal: str, step: Callable[[], object]) -> None:
        self.last_error = ""
        self._goal = goal
        self._step = step

    def run_once(self) -> None:
        try:
            self._step()
        except Exception as error:
            expected = isinstance(error, InputError)
            cause = str(error) if expected else repr(error)
            if cause != self.last_error:
                log.error("cannot %s: %s", self._goal, cause, exc_info=not expected)
            self.last_error = cause
        else:
            if self.last_error:
                log.info("can %s again", self._goal)
            self.last_error = ""


def repeat(seconds: float, *tasks: PeriodicTask) -> None:
    """Runs the tasks in turn on a new thread, for as long as the process lives."""

    def for_ever() -> None:
        while True:
            time.sleep(seconds)
            for task in tasks:
                task.run_once()

    Thread(target=for_ever, name="periodic", daemon=True).start()
