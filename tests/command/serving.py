"""Real servers on loopback, and a run of the command that goes on while a test watches it."""

import contextlib
import functools
import json
import os
import socket
import ssl
import subprocess
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from needs import program


def eventually(is_so, seconds=60):
    end = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def started(*words, **options):
    process = subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def web_server(folder, certificate=None, intercept=lambda request: False):
    """Serves a folder, and gives its port. `intercept` returns true if it has answered."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(OSError):
                if not intercept(self):
                    super().do_GET()

        def answer(self, status, headers=()):
            self.send_response(status)
            for name, value in {"Content-Length": "0", **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            return True

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()


class MediaMtx(contextlib.ExitStack):
    """A MediaMTX server that accepts one stream and serves it over RTMP and RTSP, with TLS too."""

    def __init__(self, folder, certificate=None):
        super().__init__()
        self.ports = {name: free_port() for name in ("rtsp", "rtsps", "rtmp", "rtmps")}
        settings = {f"{name}Address": f"127.0.0.1:{port}" for name, port in self.ports.items()}
        settings |= {"rtspTransports": ["tcp"], "hls": False, "webrtc": False, "srt": False}
        settings["paths"] = {"all_others": {}}
        for name in ("rtsp", "rtmp") if certificate else ():
            settings[f"{name}Encryption"] = "optional"
            settings[f"{name}ServerCert"] = str(certificate)
            settings[f"{name}ServerKey"] = str(certificate.with_suffix(".key"))
        path, self.log = folder / "mediamtx.yml", folder / "mediamtx.log"
        path.write_text(json.dumps(settings))
        log = self.enter_context(self.log.open("w"))
        self.enter_context(started(program("mediamtx"), path, stdout=log, cwd=folder))

    def url(self, scheme, host="127.0.0.1"):
        return f"{scheme}://{host}:{self.ports[scheme]}/camera"

    def publish(self, clip, scheme):
        eventually(lambda: f":{self.ports[scheme]}" in self.log.read_text())
        sending = [program("ffmpeg"), "-v", "fatal", "-re", "-stream_loop", -1, "-i", clip]
        muxer = ["flv"] if scheme == "rtmp" else ["rtsp", "-rtsp_transport", "tcp"]
        words = [*sending, "-c", "copy", "-f", *muxer, self.url(scheme)]
        self.enter_context(started(*words))
        eventually(lambda: "is publishing" in self.log.read_text())


class Watched(contextlib.ExitStack):
    """The command running in the background, with the records that it has written so far."""

    def __init__(self, *words):
        super().__init__()
        command = started(os.environ["FRAMEJET_COMMAND"], *words, stdout=subprocess.PIPE)
        self.process = self.enter_context(command)
        self.frames, self.events = [], []
        threading.Thread(target=self.collect, daemon=True).start()

    def collect(self):
        with self.process.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    record = json.loads(line)
                    (self.frames if record["kind"] == "frame" else self.events).append(record)

    def wait_for_frames(self, count):
        eventually(lambda: len(self.frames) >= count)

    def wait_for_outcome(self):
        """The reason why the camera is down, or None if it plays."""
        eventually(lambda: self.frames or self.events)
        return self.events[0]["reason"] if self.events else None

    def stop(self):
        self.process.terminate()
        self.process.wait(60)
