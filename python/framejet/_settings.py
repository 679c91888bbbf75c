"""Python's values as the text of a pipeline file, so that one reader checks both."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from framejet import _native
from framejet.errors import ConfigError

# The parser's own limit is lower. This one stops the recursion on a value that contains itself.
_MAX_DEPTH = 32


def _scalar(value: object, where: str) -> str:
    if isinstance(value, os.PathLike | bytes):
        value = os.fsdecode(value)
    if value is None or isinstance(value, str | int | float):
        return json.dumps(value, ensure_ascii=False)
    hint = "; a decoder goes in the keyword `decoder`" if callable(value) else ""
    raise ConfigError(
        f"{where}: expected text, a path, a number, a list or a dictionary, "
        f"not {type(value).__name__}{hint}"
    )


def _lines(
    value: object, where: str, before: str = "", depth: int = 0
) -> Iterator[tuple[str, str]]:
    """Yields JSON with one value a line, and each value's path, such as `stages[0].score`."""
    if depth > _MAX_DEPTH:
        raise ConfigError(f"{where}: the nesting is too deep")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        yield before + "{", where
        for index, (key, item) in enumerate(value.items()):
            start = f"{',' if index else ''}{_scalar(str(key), where)}: "
            yield from _lines(item, f"{where}.{key}".lstrip("."), start, depth + 1)
        yield "}", where
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        yield before + "[", where
        for index, item in enumerate(value):
            yield from _lines(item, f"{where}[{index}]", "," if index else "", depth + 1)
        yield "]", where
    else:
        yield before + _scalar(value, where), where


def parse(pipeline: Mapping[str, object], within: str = "") -> _native.Config:
    """Parses a pipeline dictionary. An error gives the key's path, without the prefix `within`."""
    lines, places = zip(*_lines(pipeline, ""), strict=True)
    try:
        return _native.Config.parse("\n".join(lines))
    except ConfigError as error:
        found = re.fullmatch(r"line (\d+): (.*)", str(error), re.DOTALL)
        if found is None:
            raise
        place = places[int(found[1]) - 1].removeprefix(within).lstrip(".")
        raise ConfigError(f"{place}: {found[2]}" if place else found[2]) from None


def to_json(value: object, where: str) -> str:
    """`where` names the value in an error."""
    return "".join(line for line, _ in _lines(value, where))
