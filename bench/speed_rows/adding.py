"""The row of speed.py that times how adding sources to a run grows with their number."""

import http.client
import json
import os
import time
from collections.abc import Iterator

from harness import Bench, Figure
from speed_rows.cameras import free_port, running, wait_for_port


def seconds_to_add(bench: Bench, count: int) -> float:
    """Times adding file sources. Nothing reads the output, so nearly all of them stay queued."""
    folder = bench.scratch / f"adding-{count}"
    folder.mkdir()
    os.mkfifo(folder / "unread")
    video, port = bench.video.resolve(), free_port()
    outputs = ["--out", folder / "{source}.jsonl", "--out", folder / "unread"]
    server = ["--listen", port, "--set", f"server.folders=[{json.dumps(str(video.parent))}]"]
    job = ["run", "-q", "--model", bench.model, *outputs, *server, *bench.options]
    with running(bench.framejet, *job):
        wait_for_port(port)
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        connection.request("GET", "/healthz")  # The answer comes once the model is built.
        connection.getresponse().read()
        started = time.perf_counter()
        for number in range(count):
            source = json.dumps({"name": f"source{number}", "uri": str(video)})
            connection.request("POST", "/sources", source, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            if (text := answer.read()) and answer.status != 201:
                raise RuntimeError(text.decode())
        return time.perf_counter() - started


def adding_row(bench: Bench) -> Iterator[Figure]:
    few, many = seconds_to_add(bench, 100), seconds_to_add(bench, 1000)
    yield Figure("100 sources, s", few)
    yield Figure("1,000 sources, s", many)
    yield Figure("times as long", many / few, most=15)
