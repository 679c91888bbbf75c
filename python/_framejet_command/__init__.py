"""Starts the program that lies in the package `framejet`, without the cost of importing that."""

import os
import sys
from importlib.util import find_spec


def main() -> str:
    """Returns only if it fails, with the reason."""
    spec = find_spec("framejet")
    # An editable install has two folders.
    for folder in (spec and spec.submodule_search_locations) or []:
        program = os.path.join(folder, "bin", "framejet")
        if os.path.exists(program):
            os.execv(program, ["framejet", *sys.argv[1:]])
    return "error: the package framejet has no bin/framejet: install it again"
