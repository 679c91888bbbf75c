"""The row of speed.py that runs RTSP cameras for minutes, and cuts some of them again and again."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median

from harness import Bench, Figure, gpu_query, output_of

FPS = 30
# The cut cameras' server is alternately killed, and frozen with its sockets open.
UP_SECONDS = 7
DOWN_SECONDS = 4
# Memory growth is measured after this fraction of the run: the first minute of five.
SETTLING_SHARE = 0.2

SERVER_SETTINGS = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
writeQueueSize: 2048
rtmp: false
hls: false
webrtc: false
srt: false
paths: {{all_others: }}
"""


@contextmanager
def running(*command: object) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for_port(port: int) -> None:
    for _ in range(500):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError("MediaMTX does not listen")


@contextmanager
def serving(
    bench: Bench, port: int, streams: int, clip: Path | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """Each stream starts a little later than the last, so that they do not all send at once."""
    folders = f"{os.environ['PATH']}:{Path(__file__).parents[2]}/.deps/conda/bin"
    if (mediamtx := shutil.which("mediamtx", path=folders)) is None:
        raise RuntimeError("there is no mediamtx: run `scripts/setup servers`")
    settings = bench.scratch / f"mediamtx-{port}.yml"
    settings.write_text(SERVER_SETTINGS.format(port=port))
    clip = clip or bench.encode("camera", "-bf", 0)
    ffmpeg = ["ffmpeg", "-v", "fatal", "-re", "-stream_loop", -1, "-i", clip, "-c", "copy"]
    rtsp = ["-f", "rtsp", "-rtsp_transport", "tcp", "-pkt_size", 1400]
    with ExitStack() as stack:
        server = stack.enter_context(running(mediamtx, settings))
        wait_for_port(port)
        for stream in range(streams):
            time.sleep(0.07 if stream else 0)
            stack.enter_context(running(*ffmpeg, *rtsp, f"rtsp://127.0.0.1:{port}/{stream}"))
        yield server


def host_mib(process_id: int) -> float:
    pages = int(Path(f"/proc/{process_id}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def gpu_mib() -> float:
    return float(output_of(*gpu_query("memory.used"))) if shutil.which("nvidia-smi") else 0


@dataclass
class Trial:
    framejet: "subprocess.Popen[bytes]"
    memory: list[tuple[float, float]]  # Host and GPU memory, just before each cut.
    returns: list[float]  # The wall-clock times at which the server came back.

    def stay_up(self) -> None:
        self.returns.append(time.time())
        time.sleep(UP_SECONDS)
        if self.framejet.poll() is not None:
            raise RuntimeError("the run has ended")
        self.memory.append((host_mib(self.framejet.pid), gpu_mib()))

    def cut_again_and_again(self, bench: Bench, port: int) -> None:
        end = time.monotonic() + bench.camera_seconds
        while time.monotonic() < end:
            with serving(bench, port, streams=1) as server:
                self.stay_up()
                if time.monotonic() < end:
                    server.send_signal(signal.SIGSTOP)
                    time.sleep(DOWN_SECONDS)
                    server.send_signal(signal.SIGCONT)
                    self.stay_up()
            time.sleep(DOWN_SECONDS if time.monotonic() < end else 0)


def wait_for_records(framejet: "subprocess.Popen[bytes]", results: Path) -> None:
    while not (results.exists() and results.stat().st_size > 0):
        if framejet.poll() is not None:
            raise RuntimeError("the run did not start")
        time.sleep(0.1)


def read_records(results: Path) -> tuple[dict[str, tuple[int, float]], dict[str, list[float]]]:
    """For each camera: its last frame's number and time, and the times of its `up` events."""
    last: dict[str, tuple[int, float]] = {}
    ups: dict[str, list[float]] = {}
    with results.open() as lines:
        for line in lines:
            record = json.loads(line.partition(',"objects":')[0] + "}" * (',"objects":' in line))
            if record["kind"] == "frame":
                last[record["source"]] = record["frame"], record["time"]
            elif record["type"] == "up":
                moment = datetime.fromisoformat(record["timestamp"].replace("Z", "+00:00"))
                ups.setdefault(record["source"], []).append(moment.timestamp())
    return last, ups


def cameras_row(bench: Bench) -> Iterator[Figure]:
    cut = [f"cut-{i}" for i in range(max(bench.cameras // 8, 1))]
    steady = [f"steady-{i}" for i in range(bench.cameras - len(cut))]
    streams = min(len(steady), 14)
    pipeline, stats_file = bench.scratch / "cameras.yaml", bench.scratch / "stats.json"
    job = ["--model", bench.model, "--track", "--out", bench.results, "--stats", stats_file]
    bench.results.unlink(missing_ok=True)

    with serving(bench, steady_port := free_port(), streams):
        cut_port = free_port()
        uris = {name: f"{steady_port}/{i % streams}" for i, name in enumerate(steady)}
        uris |= dict.fromkeys(cut, f"{cut_port}/0")
        sources = [{"name": name, "uri": f"rtsp://127.0.0.1:{uri}"} for name, uri in uris.items()]
        pipeline.write_text(json.dumps({"sources": sources}))
        with running(bench.framejet, "run", "-q", pipeline, *job, *bench.options) as framejet:
            wait_for_records(framejet, bench.results)
            trial = Trial(framejet, [], [])
            trial.cut_again_and_again(bench, cut_port)
            stopping = time.monotonic()
            framejet.terminate()
            framejet.wait(60)
            stop_seconds = time.monotonic() - stopping

    stats = json.loads(stats_file.read_text())
    counts = {source["name"]: source for source in stats["sources"]}
    last, ups = read_records(bench.results)
    # The first start is not a reconnection: the cameras then open their decoders one by one.
    waits = [
        min((up - moment for up in ups.get(name, []) if up > moment), default=float("inf"))
        for name in cut
        for moment in trial.returns[1:]
    ]
    settled = trial.memory[max(int(len(trial.memory) * SETTLING_SHARE), 1) :] or trial.memory
    host, gpu = zip(*settled, strict=True)

    def total(field: str) -> int:
        return sum(int(counts[name][field]) for name in steady)

    yield Figure("steady cameras", sum(name in last for name in steady), least=len(steady))
    yield Figure("their frames", total("frames"))
    yield Figure("their dropped frames", total("dropped_frames"), most=0)
    yield Figure("their reconnections", total("reconnections"), most=0)
    rates = [last[name][0] / last[name][1] for name in steady if name in last]
    yield Figure("the slowest one's fps", min(rates, default=0), least=FPS - 0.2)
    yield Figure("returns of cut cameras", len(waits))
    yield Figure("return to record, median, s", median(waits or [0]))
    yield Figure("return to record, longest, s", max(waits, default=0), most=5)
    yield Figure("packet to record, p99, ms", stats["p99_latency_ms"])
    yield Figure("cores", stats["steady_cores"])
    yield Figure("host memory, MiB", host[-1])
    yield Figure("its growth once settled, MiB", max(host) - host[0], most=32)
    yield Figure("GPU memory, MiB", gpu[-1])
    yield Figure("its growth once settled, MiB", max(gpu) - gpu[0], most=0)
    yield Figure("SIGTERM to exit, s", stop_seconds, most=2)
    yield Figure("start-up, s", stats["startup_seconds"])
