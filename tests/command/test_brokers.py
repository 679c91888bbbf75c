"""Events while a broker is unreachable, and the error messages for a broker that refuses."""

import base64
import contextlib
import json
import os
import re
import signal
import socketserver
import struct
import subprocess
import urllib.request

import pytest
from loopback import free_port, serving, started, wait_until
from made_up import write_grey_clip
from needs import program
from running import framejet, read_records


class BrokerRun:
    """A pipeline with many events, which go to a file and to a broker that is not started yet."""

    def __init__(self, folder, model):
        self.folder, self.model, self.port = folder, model, free_port()
        self.clip = write_grey_clip(folder / "a.y4m")
        self.clip.write_bytes(self.clip.read_bytes().replace(b"F10:1", b"F100:1", 1))
        names = "HOME", "XDG_STATE_HOME", "STATE_DIRECTORY"
        self.environment = {name: value for name, value in os.environ.items() if name not in names}
        self.environment["HOME"] = str(folder / "home")

    def words(self, log, **keys):
        zones = [[[x, 0], [1, 0], [1, 1], [x, 1]] for x in (0, 0.1, 0.2, 0.4, 0.5, 0.6)]
        pipeline = {
            "sources": [{"name": "gate", "uri": str(self.clip)}],
            "stages": [{"model": str(self.model), "track": True, "device": "cpu"}],
            "rules": [{"name": f"zone{i}", "zone": zone} for i, zone in enumerate(zones)],
            "outputs": [
                {"uri": f"mqtt://127.0.0.1:{self.port}", "send": "events", **keys},
                {"uri": str(self.folder / log), "send": "events"},
            ],
        }
        (self.folder / "p.yaml").write_text(json.dumps(pipeline))
        return ["run", self.folder / "p.yaml"]

    def lines(self, name):
        path = self.folder / name
        return path.read_text().split("\n")[:-1] if path.exists() else []

    def run_until_signal(self, command, log, number, *flags, **keys):
        words = command, *self.words(log, **keys), "--loop", *flags
        with started(*words, env=self.environment, stderr=subprocess.PIPE, text=True) as run:
            wait_until(lambda: len(self.lines(log)) >= 15 or run.poll() is not None)
            run.send_signal(number)
            return run.communicate()[1]

    @contextlib.contextmanager
    def broker(self, settings=""):
        """Starts the broker, and a subscriber that appends each payload to the file `got`."""
        conf, log = self.folder / "mosquitto.conf", self.folder / "mosquitto.log"
        conf.write_text(
            f"{settings}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\nlog_type all\n"
        )
        subscriber = program("mosquitto_sub"), "-p", self.port, "-h", "127.0.0.1", "-i", "our-test"
        with log.open("w") as err, started(program("mosquitto"), "-c", conf, stderr=err):
            wait_until(lambda: "running" in log.read_text())
            with (
                (self.folder / "got").open("w") as out,
                started(*subscriber, "-t", "#", "-q", 1, stdout=out),
            ):
                wait_until(lambda: "SUBACK" in log.read_text())
                yield log

    def deliver(self, **keys):
        """Runs once more, now with the broker. Gives the events that came from earlier runs."""
        with self.broker():
            framejet(*self.words("last.jsonl", **keys), env=self.environment)
            own = self.lines("last.jsonl")
            wait_until(lambda: own[-1] in self.lines("got"))
        assert self.lines("got")[-len(own) :] == own
        return self.lines("got")[: -len(own)]


@pytest.fixture
def broker_run(tmp_path, model):
    return BrokerRun(tmp_path, model)


def test_events_outlast_a_full_buffer_sigterm_and_a_kill(broker_run, command):
    log = broker_run.run_until_signal(
        command, "1.jsonl", signal.SIGTERM, "--realtime", buffer="1KiB"
    )
    broker_run.run_until_signal(command, "2.jsonl", signal.SIGKILL, "--realtime", buffer="1KiB")
    spool = broker_run.folder / "home/.local/state/framejet/spool"
    assert f"{len(broker_run.lines('1.jsonl'))} events wait in {spool}" in log

    came, logged = broker_run.deliver(), broker_run.lines("1.jsonl") + broker_run.lines("2.jsonl")
    # The kill may fall between the two outputs' writes of the last events.
    common = min(len(came), len(logged))
    assert common >= len(broker_run.lines("1.jsonl")) + 10 and came[:common] == logged[:common]
    assert not list(spool.iterdir())


def test_a_stopped_run_of_files_keeps_its_events_in_the_units_folder(broker_run, command):
    broker_run.environment["STATE_DIRECTORY"] = f"{broker_run.folder}/state:/elsewhere"
    broker_run.run_until_signal(command, "1.jsonl", signal.SIGTERM)
    assert list((broker_run.folder / "state/spool").iterdir())
    assert broker_run.deliver() == broker_run.lines("1.jsonl")


def test_a_full_spool_keeps_the_newest_and_counts_the_rest(broker_run, command):
    keys = {"spool": str(broker_run.folder / "own"), "spool_size": "2KiB"}
    log = broker_run.run_until_signal(command, "1.jsonl", signal.SIGTERM, "--realtime", **keys)
    came, logged = broker_run.deliver(**keys), broker_run.lines("1.jsonl")
    assert 0 < len(came) < len(logged) and came == logged[-len(came) :]
    assert "the spool is full" in log and f"0 sent, {len(logged) - len(came)} lost" in log


@pytest.mark.parametrize("scheme", ["mqtt", "kafka", "rtsp"])
def test_the_status_says_why_an_output_is_failing(scheme, broker_run, command):
    port = free_port()
    words = *broker_run.words("1.jsonl"), "--realtime", "--loop", "--listen", port
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def error():
        with contextlib.suppress(OSError):
            (output,) = json.load(opener.open(f"http://127.0.0.1:{port}/status"))["outputs"]
            return output.get("error") or ""

    with started(
        command, *words, f"--out={scheme}://127.0.0.1:{broker_run.port}", env=broker_run.environment
    ):
        wait_until(lambda: "refused" in (error() or ""))
        if scheme == "mqtt":
            with broker_run.broker():
                wait_until(lambda: error() == "")


def test_a_spool_that_cannot_be_made_is_said_and_stops_nothing(broker_run, command):
    with broker_run.broker():
        spool = f"{broker_run.clip}/spool"
        log = broker_run.run_until_signal(
            command, "1.jsonl", signal.SIGTERM, "--realtime", spool=spool
        )
        wait_until(lambda: broker_run.lines("got")[:15] == broker_run.lines("1.jsonl")[:15])
    assert log.count("events can wait only in memory") == 1 and "Not a directory" in log


def test_a_broker_that_wants_a_client_id_gets_one(broker_run):
    with broker_run.broker("clientid_prefixes our-") as log:
        refused = framejet(*broker_run.words("1.jsonl"), env=broker_run.environment, status=1)
        assert "needs a `client_id`" in refused.log
        framejet(*broker_run.words("2.jsonl", client_id="our-gate"), env=broker_run.environment)
        wait_until(lambda: len(broker_run.lines("got")) >= len(broker_run.lines("2.jsonl")))
    assert "as our-gate" in log.read_text()
    # The run that failed has left nothing in the spool to arrive twice.
    assert broker_run.lines("got") == broker_run.lines("2.jsonl") and read_records(
        broker_run.lines("got")[0]
    )


class StrictScram(socketserver.StreamRequestHandler):
    """Speaks Kafka's protocol as far as the login, which it refuses in Kafka 4's words."""

    def handle(self):
        while size := self.rfile.read(4):
            request = self.rfile.read(int.from_bytes(size, "big"))
            api, version, number, length = struct.unpack_from(">hhih", request)
            self.server.client_id = request[10 : 10 + length]
            answer = struct.pack(">i", number) + self.answer(api, version, request[14 + length :])
            self.wfile.write(struct.pack(">i", len(answer)) + answer)

    def answer(self, api, version, message):
        if api == 18:  # ApiVersions: 0 of itself, 1 of SaslHandshake and 0 of SaslAuthenticate.
            return struct.pack(">hi9h", 35 if version else 0, 3, 18, 0, 0, 17, 0, 1, 36, 0, 0)
        if api == 17:
            return struct.pack(">hi", 0, 0)
        if message.startswith(b"n,,"):
            self.nonce = message.partition(b",r=")[2] + b"server"
            first = b"r=%s,s=%s,i=4096" % (self.nonce, base64.b64encode(b"salt"))
            return struct.pack(">hhi", 0, -1, len(first)) + first
        self.server.is_nonce_right = re.search(b",r=(.*),p=", message)[1] == self.nonce
        text = b"Authentication failed during authentication due to invalid credentials"
        return struct.pack(">hh", 58, len(text)) + text + struct.pack(">i", 0)


def test_kafkas_refusal_of_scram_names_a_library_that_is_at_fault(broker_run):
    with serving(StrictScram) as kafka:
        keys = {"uri": f"kafka://me:s3cret@127.0.0.1:{kafka.port}", "mechanism": "SCRAM-SHA-256"}
        words = broker_run.words("1.jsonl", client_id="gate-7", **keys)
        log = framejet(*words, env=broker_run.environment, status=1).log
    assert "invalid credentials" in log and "s3cret" not in log
    assert ("SCRAM needs 2.6.1 or newer" in log) == (not kafka.is_nonce_right)
    assert kafka.client_id == b"gate-7"


@pytest.mark.parametrize(
    ("uri", "key"),
    [
        ("a.jsonl", "segment: 1h"),
        ("rtsp://127.0.0.1:1/a.mp4", "segment: 1h"),
        ("a.jsonl", "spool: here"),
        ("a.mp4", "spool_size: 1MiB"),
        ("rtsp://127.0.0.1:1/a", "client_id: me"),
    ],
)
def test_a_key_of_another_kind_of_output_is_refused(uri, key, model, clip, tmp_path):
    output = f"outputs=[{{{key}, uri: '{uri}'}}]"
    log = framejet("run", clip, "--model", model, "--set", output, status=2, cwd=tmp_path).log
    assert f"takes no '{key.partition(':')[0]}'" in log
