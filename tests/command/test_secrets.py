"""No password appears in anything that the command prints or writes.

Every password here contains "s3c" or "r3t".
"""

import base64
import http.server
import json
import re
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from loopback import free_port, serving, started, wait_until
from running import ffmpeg, framejet


def assert_clean(*texts):
    for text in texts:
        assert not re.search("s3c|r3t", text), text


def all_of(folder):
    """The names and contents of all the folder's files."""
    return [f"{path} {path.is_file() and path.read_bytes()}" for path in folder.rglob("*")]


@pytest.fixture(scope="module")
def server(clip, tmp_path_factory):
    """A web server that answers any path with the clip, or with its playlist for ".m3u8"."""
    video = tmp_path_factory.mktemp("served") / "a.ts"
    ffmpeg("-i", clip, "-frames:v", 5, "-r", 25, video)
    playlist = (
        b'#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-OTHER:URI="key?k=s3c"\n'
        b"#EXTINF:1,\na.ts?sid=r3t&b=c.ts\n#EXT-X-ENDLIST\n"
    )

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            login = self.headers.get("Authorization")
            self.server.logins.add(login and base64.b64decode(login.split()[1]).decode())
            body = playlist if ".m3u8" in self.path else video.read_bytes()
            self.send_response(401 if "/private" in self.path and not login else 200)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with serving(Handler) as running:
        running.logins = set()
        running.host = f"127.0.0.1:{running.port}"
        yield running


def test_working_urls_are_read_and_keep_different_names(server, model, tmp_path):
    passwords = {"12/s3c", "s3c@r3t/x", "s3c?r3t=#", "s3c r3t"}
    urls = [f"http://me:{password}@{server.host}/private.ts" for password in passwords]
    tails = "?loginpas=s3c", "?pw=s3c@r3t&channel=2", "?s3c", ";x=s3c/r3t", "#s3c", "/u=a_p=s3c"
    urls += [f"http://{server.host}/a.ts{tail}" for tail in tails]
    urls += [f"http://{server.host}/list.m3u8?auth=s3c"]
    flags = "--verbose", "--stats=stats.json", "--out=-", "--out={source}.jsonl"
    outcome = framejet("run", *urls, "--model", model, *flags, cwd=tmp_path)
    assert_clean(outcome.log, outcome.out, *all_of(tmp_path))
    names = {frame["source"] for frame in outcome.frames}
    assert len(names) == len(urls) == len(list(tmp_path.glob("*.jsonl")))
    assert f"http://{server.host}/a.ts?pw=***&channel=2" in names
    assert server.logins >= {f"me:{password}" for password in passwords}


def test_mistyped_urls_fail_without_their_passwords(model, clip, tmp_path):
    urls = [
        " rtsp://me:s3c r3t@127.0.0.1:1/a",
        "me:s3c@127.0.0.1:1/a",
        "127.0.0.1:1/a?pw=s3c",
        "127.0.0.1:1/user=me&password=s3c",
        "rtsp:/me:s3c@127.0.0.1:1/a",
        "rtsp//me:s3c@127.0.0.1:1/a",
        "'rtsp://me:s3c@127.0.0.1:1/a'",
        "rtps://me:s3c@127.0.0.1:1/a",
    ]
    pipeline = tmp_path / "p.yaml"
    pipeline.write_text(json.dumps({"sources": [str(clip), *urls]}))
    for sources in [clip, *urls], [pipeline]:
        stats = tmp_path / "stats.json"
        outcome = framejet("run", *sources, "--model", model, "--stats", stats, "-v", status=1)
        assert_clean(outcome.log, outcome.out, stats.read_text())
        assert f"{len(urls)} of {len(urls) + 1} sources failed" in outcome.log


@pytest.mark.parametrize(
    "words",
    [
        ["rtsp://me:s3c r3t@127.0.0.1:1/a"],
        ["run", "CLIP", "--model", "http://me:s3c r3t@127.0.0.1:1/a.onnx"],
        ["run", "http://me:s3c@127.0.0.1:1/p.yaml"],
        ["run", "CLIP", "--model", "MODEL", "--pasword=s3cr3t"],
        ["run", "CLIP", "--model", "MODEL", "--out", " mqtt://me:s3c@127.0.0.1:1/a.jsonl"],
        ["run", "CLIP", "--model", "MODEL", "--out", "me:s3c@127.0.0.1:1/a.mp4"],
        ["run", "CLIP", "--model", "MODEL", "--out", "me:s3c@127.0.0.1:1"],
        ["run", "CLIP", "--model", "MODEL", "--set", "rtsp://me:s3c@127.0.0.1:1/a"],
        ["run", "--set", "sources=[{uri: a, password:s3c}]"],
        ["run", "--set", "sources=[{uri: rtsp://me:a,s3c@127.0.0.1:1}]"],
        ["run", "--set", "sources=[{uri: a, live: 'rtsp://me:s3c r3t@127.0.0.1:1'}]"],
        ["inspect", "MODEL", "--password", "s3cr3t"],
        ["check", "MODEL", " rtsp://me:s3c r3t@127.0.0.1:1/a"],
    ],
)
def test_errors_of_usage_quote_no_password(words, model, clip, tmp_path):
    words = [{"CLIP": clip, "MODEL": model}.get(word, word) for word in words]
    outcome = framejet(*words, status=None, cwd=tmp_path)
    assert outcome.status in (1, 2)
    assert_clean(outcome.log, outcome.out, *all_of(tmp_path))


@pytest.mark.parametrize(
    "login", [["--password", "s3c"], ["--password=r3t"], ["--set", "sources.*.password=s3c!"]]
)
def test_a_running_command_shows_none_in_ps_or_its_status(login, server, command, model, tmp_path):
    port = free_port()
    words = (
        *(command, "run", f"http://{server.host}/private.ts?k=s3c", "--live", "--user", "me"),
        *("rtsp://me:12/s3c@127.0.0.1:1/a", "me:r3t@127.0.0.1:1/b", "--model", model, *login),
        *("--out=mqtt://me:s3c@127.0.0.1:1", "--set", "server={token: s3cs3cs3cs3cs3cs3c}"),
        *("--listen", port),
    )
    expected = "me:" + login[-1].rpartition("=")[2]
    server.logins.discard(expected)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", "Bearer " + "s3c" * 6)]

    def post(uri):
        body, headers = json.dumps({"uri": uri}).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/sources", body, headers)
        return json.load(opener.open(request))["name"]

    environment = {"HOME": str(tmp_path)}
    with started(*words, stderr=subprocess.PIPE, text=True, env=environment) as run:
        wait_until(lambda: expected in server.logins or run.poll() is not None)
        arguments = Path(f"/proc/{run.pid}/cmdline").read_text()
        added = [post(f"http://{server.host}/a.ts?door={door}") for door in ("s3c", "r3t")]
        assert added == [f"http://{server.host}/a.ts?door=***{end}" for end in ("", "#2")]
        with pytest.raises(urllib.error.HTTPError, match="409"):
            post(f"http://{server.host}/a.ts?door=r3t")
        pages = [opener.open(f"http://127.0.0.1:{port}/{page}") for page in ("status", "metrics")]
        assert_clean(arguments, *(page.read().decode() for page in pages))
        run.terminate()
        assert_clean(run.communicate()[1], *all_of(tmp_path))
    assert f"--model\0{model}\0" in arguments
