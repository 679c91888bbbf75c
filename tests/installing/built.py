"""The source tree, the build under test, and ways to ask its command."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FRAMEJET_BUILD", ROOT / "build"))
COMMAND = BUILD / "framejet"


def call(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def output_of(*command: str | Path) -> str:
    result = call(*command)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def listed_choices(error: str) -> set[str]:
    """The words in "unknown fit 'x': use a, b or c". Any other message has none."""
    found = re.search(r"unknown \w+ '[^']*': use (.+)", error)
    return set(re.split(", | or ", found[1])) if found else set()


def formats() -> set[str]:
    return set(output_of(BUILD / "parse_pipelines", "formats").split())
