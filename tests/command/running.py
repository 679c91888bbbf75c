"""Runs the command and ffmpeg, and reads what they write."""

import json
import os
import subprocess
from dataclasses import dataclass

from needs import program


def read_records(text):
    return [json.loads(line) for line in text.splitlines()]


@dataclass
class Outcome:
    status: int
    out: str
    log: str

    @property
    def frames(self):
        return [record for record in read_records(self.out) if record["kind"] == "frame"]

    @property
    def events(self):
        return [record for record in read_records(self.out) if record["kind"] == "event"]

    def labels(self, frame=0):
        return sorted(found["label"] for found in self.frames[frame]["objects"])


def framejet(*words, status=0, **options):
    """Runs the command to its end, which must have that exit status unless it is None."""
    command = [os.environ["FRAMEJET_COMMAND"], *map(str, words)]
    done = subprocess.run(command, capture_output=True, timeout=300, check=False, **options)
    outcome = Outcome(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))
    assert status in (None, outcome.status), outcome.log
    return outcome


def ffmpeg(*words):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *map(str, words)], check=True)
