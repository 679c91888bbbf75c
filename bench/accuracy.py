#!/usr/bin/env python3
"""Measures how well framejet detects, tracks, reads and finds poses, beside the references.

The references come from onnxruntime with OpenCV's resize, and from the authors' ByteTrack at its
best threshold. The exit status is 1 if a row lies outside its limits or cannot run.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TextIO

from accuracy_rows import (
    detection,
    drops,
    hota,
    maps,
    other_detectors,
    phrases,
    plates,
    poses,
    shapes,
    speeds,
    tracking,
)
from accuracy_rows.setup import Setup

ROWS = detection.ROWS | tracking.ROWS | drops.ROWS | plates.ROWS | poses.ROWS | shapes.ROWS
ROWS |= phrases.ROWS | hota.ROWS | other_detectors.ROWS
ROWS |= maps.ROWS | speeds.ROWS


def report(setup: Setup, out: TextIO, row: str) -> bool:
    try:
        figures = list(ROWS[row](setup))
    except (RuntimeError, ImportError, OSError) as error:
        print(f"{row:<21}cannot run: {error}\n", end="", file=out, flush=True)
        return False
    print("".join(f"{row:<21}{figure}\n" for figure in figures), end="", file=out, flush=True)
    return all(figure.is_met for figure in figures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--framejet", type=Path, default=Path("build/framejet"))
    parser.add_argument(
        "--assets", type=Path, required=True, help="holds models/, images/, video/ and truth/"
    )
    parser.add_argument("--jobs", type=int, default=1, help="the rows to run side by side")
    passed_on = ("device", "precision", "batch", "tune")
    for name in passed_on:
        parser.add_argument(f"--{name}", help="passed on to framejet")
    arguments = parser.parse_args()
    for row in arguments.rows:
        if row not in ROWS:
            parser.error(f"unknown row '{row}': use {', '.join(ROWS)}")
    options = [f"--{name}={value}" for name in passed_on if (value := getattr(arguments, name))]
    setup = Setup(arguments.framejet, arguments.assets.resolve(), tuple(options))

    print(f"{'row':<21}{'metric':<10}framejet  reference   least    most", flush=True)
    with ThreadPoolExecutor(max(arguments.jobs, 1)) as pool:
        # A row that silences pycocotools replaces sys.stdout for all the threads.
        results = list(pool.map(partial(report, setup, sys.stdout), arguments.rows or ROWS))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
