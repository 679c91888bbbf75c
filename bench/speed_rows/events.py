"""The row of speed.py that runs cameras with an event store, clips and a webhook, and without."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import mean, quantiles
from typing import Any

from harness import Bench, Figure
from speed_rows.cameras import free_port, host_mib, running, serving, wait_for_records

GATE = {"name": "gate", "line": [[0.5, 0], [0.5, 1]]}


@contextmanager
def receiving() -> Iterator[tuple[str, list[float]]]:
    """Gives a webhook's URL, and the milliseconds from each event's `timestamp` to its arrival."""
    delays: list[float] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            raised = datetime.fromisoformat(event["timestamp"].replace("Z", "+00:00"))
            delays.append(1000 * (time.time() - raised.timestamp()))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/events", delays
        finally:
            server.shutdown()


def watch(bench: Bench, keys: dict[str, Any], seconds: float) -> tuple[dict[str, Any], list[float]]:
    """Runs that pipeline. Returns its statistics, and its host memory at each second."""
    pipeline, stats = bench.scratch / "events.yaml", bench.scratch / "stats.json"
    pipeline.write_text(json.dumps(keys))
    bench.results.unlink(missing_ok=True)
    job = ["--model", bench.model, "--track", "--stats", stats, *bench.options]
    memory = []
    with running(bench.framejet, "run", "-q", pipeline, *job) as framejet:
        wait_for_records(framejet, bench.results)
        for _ in range(int(seconds)):
            time.sleep(1)
            if framejet.poll() is not None:
                raise RuntimeError("the run has ended")
            memory.append(host_mib(framejet.pid))
        framejet.terminate()
        framejet.wait(60)
    return json.loads(stats.read_text()), memory


def events_row(bench: Bench) -> Iterator[Figure]:
    streams = min(bench.cameras, 14)
    store = bench.scratch / "events.db"
    with serving(bench, port := free_port(), streams), receiving() as (url, delays):
        sources = [
            {"name": f"camera-{i}", "uri": f"rtsp://127.0.0.1:{port}/{i % streams}"}
            for i in range(bench.cameras)
        ]
        records = str(bench.results)
        keys = {"sources": sources, "rules": [GATE], "outputs": [records]}
        plain, _ = watch(bench, keys, min(bench.camera_seconds, 30))
        webhook = {"uri": url, "spool": str(bench.scratch / "spool")}
        outputs = [records, {"uri": str(store), "max_size": "2GiB"}, webhook]
        keys = {"sources": sources, "rules": [GATE | {"clip": True}], "outputs": outputs}
        stats, memory = watch(bench, keys, bench.camera_seconds)
    if len(delays) < 2:
        raise RuntimeError("too few objects of the video cross its middle")

    def dropped(run: dict[str, Any]) -> int:
        return sum(source["dropped_frames"] for source in run["sources"])

    clips = [output for output in stats["outputs"] if output["name"].endswith(".mp4")]
    # An open clip holds its packets, so memory rises and falls. Thirds of the run average that out.
    third = len(memory) // 3
    settled, last = mean(memory[third : 2 * third]), mean(memory[2 * third :])
    yield Figure("events at the webhook", len(delays))
    yield Figure("clips", sum(output["sent"] for output in clips), least=1)
    yield Figure("lost by any output", sum(output["lost"] for output in stats["outputs"]), most=0)
    yield Figure("dropped frames", dropped(stats), most=0)
    yield Figure("dropped frames without", dropped(plain))
    yield Figure("cores", stats["steady_cores"])
    yield Figure("more than without", stats["steady_cores"] - plain["steady_cores"], most=0.5)
    yield Figure("host memory, MiB", last)
    yield Figure("its growth once settled, %", 100 * (last / settled - 1), most=5)
    yield Figure(
        "record to webhook, p99, ms", quantiles(delays, n=100, method="inclusive")[-1], most=50
    )
