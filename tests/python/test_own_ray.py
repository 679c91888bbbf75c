"""`cluster.run` without a cluster, in a network namespace from which nothing can get out."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from needs import program, require

pytest.importorskip("ray")

SCRIPT = """
import contextlib, fcntl, json, pathlib, socket, struct, sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))

import ray
import psutil  # Ray brings it.
from framejet import cluster

(outcome,) = cluster.run(sys.argv[1], out=sys.argv[2], model=sys.argv[3], device="cpu")
programs = []
for child in psutil.Process().children(recursive=True):
    with contextlib.suppress(psutil.NoSuchProcess):  # The worker may just be ending.
        programs.append(" ".join(child.cmdline()))
ray.shutdown()
# The kernel counts each attempt to reach an address for which the namespace has no route.
names, counts = pathlib.Path("/proc/net/snmp").read_text().splitlines()[:2]
unrouted = int(dict(zip(names.split(), counts.split()))["OutNoRoutes"])
print(json.dumps({"frames": outcome.frames, "unrouted": unrouted, "programs": programs}))
"""


def test_it_tries_no_address_but_loopback(model: Path, clip: Path, tmp_path: Path) -> None:
    isolated = [program("unshare"), "--map-root-user", "--net"]
    require(subprocess.call([*isolated, "true"]) == 0, "no network namespaces")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("RAY_") and not name.lower().endswith("_proxy")
    }
    # The paths of Ray's sockets must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder:
        environment |= {"RAY_TMPDIR": folder, "HOME": folder, "RAY_memory_monitor_refresh_ms": "0"}
        script = [sys.executable, "-c", SCRIPT, clip, tmp_path / "out", model]
        output = subprocess.check_output([*isolated, *script], env=environment, timeout=500)
    report = json.loads(output.splitlines()[-1])
    assert (report["frames"], report["unrouted"]) == (30, 0)
    assert not [line for line in report["programs"] if "dashboard/dashboard.py" in line]
