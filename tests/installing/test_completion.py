"""Shell completion: against the command's help and errors, and by pressing Tab in real shells."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from built import BUILD, COMMAND, ROOT, call, formats, listed_choices, output_of
from needs import require


def offered(*words: str) -> set[str]:
    return {line.split("\t")[0] for line in output_of(COMMAND, "__complete", *words).splitlines()}


def test_every_command_and_option_of_the_help_is_offered() -> None:
    commands = offered("")
    assert commands == listed_choices(call(COMMAND, "?").stderr)
    for command in commands:
        names = re.findall(r"^  (-\S+)", output_of(COMMAND, command, "--help"), re.MULTILINE)
        assert offered(command, "-") == set(re.findall(r"-[\w-]+", " ".join(names)))


@pytest.mark.parametrize(
    ("start", "option"),
    [
        ("run a.mp4 -m a.onnx", "--decode"),
        ("run a.mp4 -m a.onnx", "--transport"),
        ("bench a.onnx", "--device"),
        ("bench a.onnx", "--libraries"),
        ("bench a.onnx", "--precision"),
        ("bench a.onnx", "--tune"),
        ("calibrate a.onnx -o a.json", "--method"),
        ("completion", "-q"),
    ],
)
def test_the_words_offered_are_those_accepted(start: str, option: str) -> None:
    words = [*start.split(), option]
    accepted = listed_choices(call(COMMAND, *words, "?").stderr)
    assert accepted
    assert offered(*words, "") == accepted


def test_every_format_is_offered() -> None:
    assert offered("run", "--format", "") == formats() > {"yolov8"}


def test_a_value_is_not_taken_for_a_command_or_an_option() -> None:
    assert offered("-q", "run", "--user", "--tune", "") == {"files"}
    assert offered("run", "--user", "bench", "--tra") == {"--track", "--transport"}
    assert offered("run", "--score", "") == offered("doctor", "") == offered("run", "--x=") == set()


BASH = ["bash", "--norc", "-i"]
ZSH = ["zsh", "-f", "-i"]
FISH = ["fish", "--no-config", "-i"]
START_ZSH = "bindkey -e; autoload compinit; compinit -u -D"
SHELLS = {
    "bash": (BASH, "source <(framejet completion bash)"),
    "zsh": (ZSH, f"{START_ZSH}; source <(framejet completion zsh)"),
    "zsh-from-fpath": (ZSH, f"fpath=(~/functions $fpath); {START_ZSH}"),
    "fish": (FISH, "framejet completion fish | source"),
}
# What is typed before Tab, and the last word after it.
PRESSES = {
    "framejet cal": "calibrate",
    "framejet run --max-fr": "--max-frames",
    "framejet run --precision tf": "tf32",
    "framejet run --precision=tf": "--precision=tf32",
    "framejet run --device=cpu --decode so": "software",
    "framejet run --track my": "my clip (1).mp4",
    "framejet run my\\ c": "my clip (1).mp4",
    "framejet run 'my c": "my clip (1).mp4",
    "framejet run 'a b.mp4' --tune q": "quick",
    "framejet run --model=the": "--model=the model.onnx",
    "framejet infer a.onnx --input x=the": "x=the model.onnx",
    "framejet run --score my": "my",
    "~/framejet doc": "doctor",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(shell: str, tmp_path: Path) -> None:
    command, start = SHELLS[shell]
    require(shutil.which(command[0]), f"no {command[0]}")
    for name in ("my clip (1).mp4", "the model.onnx"):
        (tmp_path / name).touch()
    (tmp_path / "framejet").symlink_to(COMMAND)
    (tmp_path / "functions").mkdir()
    shutil.copy(ROOT / "src/cli/shells/framejet.zsh", tmp_path / "functions/_framejet")
    (tmp_path / "record").write_text('for last; do :; done; echo "$last" >>recorded\n')

    # Ctrl-A goes to the start of the completed line.
    lines = [start, *(f"{typed}\t\x01sh record " for typed in PRESSES), "exit"]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, "".join(f"{line}\n" for line in lines).encode())
    environment = {"HOME": str(tmp_path), "PATH": f"{BUILD}:{os.environ['PATH']}", "TERM": "xterm"}
    with subprocess.Popen(
        ["timeout", "120", "setsid", "--ctty", "--wait", *command],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        cwd=tmp_path,
        env=environment,
    ):
        os.close(terminal)
        with contextlib.suppress(OSError):  # Reading a closed pseudo-terminal raises EIO.
            while os.read(keyboard, 4096):
                pass
    os.close(keyboard)
    assert (tmp_path / "recorded").read_text().splitlines() == list(PRESSES.values())
