"""The row of speed.py that times a Python loop against the command."""

import sys
import time
from collections.abc import Iterator
from typing import Any

from harness import Bench, Figure


def python_row(bench: Bench) -> Iterator[Figure]:
    # The module of the same build, or else the one that is installed.
    sys.path.insert(0, str(bench.framejet.with_name("python")))
    import framejet

    flags = [*bench.options, "--batch=32"]
    options: dict[str, Any] = {"model": bench.model, "track": True}
    for flag in flags:
        name, value = flag.removeprefix("--").split("=", 1)
        options[name.replace("-", "_")] = value
    files = bench.files(32, 4)

    try:
        bench.run(files[:8], *flags, *([] if "max_frames" in options else ["--max-frames=100"]))
        expected = set(bench.results.read_text().splitlines())
        first = {"max_frames": 100, **options}
        lines = {frame.to_json() for frame in framejet.run(files[:8], **first)}
        yield Figure("records unlike the command's", len(expected ^ lines), most=0)

        command = bench.run(files, *flags)
        pipeline, values = framejet.run(files, **options), 0
        started = time.thread_time()
        for frame in pipeline:
            values += len(frame.boxes) + len(frame.labels) + len(frame.tracks)
        loop_seconds, ours = time.thread_time() - started, pipeline.finish()
    except framejet.Error as error:
        raise RuntimeError(error) from error
    yield Figure("objects more or fewer", abs(values / 3 - command["objects"]), most=0)
    yield Figure("the command, fps", command["fps"])
    yield Figure("Python, fps", ours["fps"])
    yield Figure("share of the command", ours["fps"] / command["fps"], least=0.9)
    yield Figure("the loop's CPU time a frame, us", 1e6 * loop_seconds / ours["frames"])
