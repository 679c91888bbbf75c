"""Starts the executable inside the package `framejet`, without paying for that package's import."""

import os
import sys
from importlib.util import find_spec


def main() -> str:
    """Replaces this process with the command. Returns an error message only if that fails."""
    spec = find_spec("framejet")
    # An editable install has two folders.
    for folder in (spec and spec.submodule_search_locations) or []:
        program = os.path.join(folder, "bin", "framejet")
        if os.path.exists(program):
            os.execv(program, ["framejet", *sys.argv[1:]])
    return "error: the package framejet has no bin/framejet: install it again"
