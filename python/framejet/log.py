"""Takes the library's log to the logger `framejet`.

A program that has set up no logging gets it on standard error, as the command writes it.
"""

import atexit
import logging
import sys

from framejet import _native

logger = logging.getLogger("framejet")


def min_level() -> int:
    if logger.hasHandlers():
        return logger.getEffectiveLevel()
    return logger.level or logging.INFO


def write(level: int, text: str) -> None:
    if logger.hasHandlers():
        logger.log(level, "%s", text)
    elif level >= min_level() and sys.stderr is not None:
        print(f"{logging.getLevelName(level).lower()}: {text}", file=sys.stderr)


atexit.register(_native.forward_log)
