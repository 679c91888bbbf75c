"""The row of speed.py that holds a GPU to a budget in watts."""

import http.client
import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from harness import Bench, Figure, gpu_readings

CAMERAS = 48
# A power limit does not slow decoding, which would be most of the load with only one small model.
STAGES = 8
SETTLING_SECONDS = 12


def mean_watts(seconds: float) -> float:
    """Measures power with nvidia-smi, independently of framejet's own reading."""
    with gpu_readings("power.draw", every_ms=200) as watts:
        time.sleep(seconds)
    return statistics.mean(watts)


def write_pipeline(bench: Bench) -> Path:
    """Writes a pipeline in which every other camera has a higher priority."""
    camera = {"uri": str(bench.encode("camera", "-bf", 0)), "realtime": True, "loop": True}
    stage = {"model": str(bench.model.resolve()), "score": 0.8}
    pipeline = {
        "sources": [{**camera, "name": f"c{i}", "priority": i % 2} for i in range(CAMERAS)],
        "stages": [{**stage, "name": f"s{i}"} for i in range(STAGES)],
        "outputs": [str(bench.results)],
    }
    path = bench.scratch / "power.yaml"
    path.write_text(json.dumps(pipeline))
    return path


def sources_at(port: int) -> list[dict[str, Any]]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", "/sources")
        sources: list[dict[str, Any]] = json.load(connection.getresponse())
    return sources


@contextmanager
def serving(bench: Bench, *options: object) -> Iterator[int]:
    """Starts a run, and yields its HTTP port once all its cameras give frames."""
    log = bench.scratch / "power.log"
    command = [
        bench.framejet,
        "run",
        write_pipeline(bench),
        "--listen",
        0,
        *bench.options,
        *options,
    ]
    with log.open("w") as errors, subprocess.Popen(list(map(str, command)), stderr=errors) as run:
        try:
            deadline = time.monotonic() + 300
            while True:
                found = re.search(r"serving at http://127.0.0.1:(\d+)/", log.read_text())
                if found and all(one["frames"] > 0 for one in sources_at(int(found[1]))):
                    break
                if run.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the run did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield int(found[1])
        finally:
            run.terminate()


def power_row(bench: Bench) -> Iterator[Figure]:
    stats = bench.scratch / "stats.json"
    idle = mean_watts(2)
    with serving(bench, "--stats", stats):
        time.sleep(2)  # A reading is the mean of the last second.
        full = mean_watts(3)
    summary = json.loads(stats.read_text())
    budget = round((idle + full) / 2)
    yield Figure("idle, W", idle)
    yield Figure("full load, W", full)
    yield Figure("the same by its summary, W", summary["mean_watts"])
    yield Figure("full load, fps", summary["fps"])
    yield Figure("full load, frames per joule", summary["frames_per_joule"])
    yield Figure("budget, W", budget)

    with serving(bench, "--max-watts", budget) as port:
        time.sleep(SETTLING_SECONDS)
        settled = mean_watts(6)
        sources = sources_at(port)
    yield Figure("under the budget, W", settled)
    yield Figure("share of the budget", settled / budget, least=0.9, most=1.1)
    for priority, name in enumerate(["low", "high"]):
        rates = [one["fps"] for one in sources if one["priority"] == priority]
        yield Figure(f"a camera of {name} priority, fps", statistics.mean(rates))
