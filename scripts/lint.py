"""Checks formatting, the direction of includes, clang-tidy, ruff and mypy. `make lint` runs it.

With names, it runs only those checks: format, includes, tidy, python.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "lint"
CODE_FOLDERS = ("include", "src", "python", "tests", "examples", "bench", "scripts")
CPP_SUFFIXES = (".cpp", ".hpp", ".cuh")


def project_files(*suffixes: str) -> list[Path]:
    paths = (path for folder in CODE_FOLDERS for path in (ROOT / folder).rglob("*"))
    return sorted(path.relative_to(ROOT) for path in paths if path.suffix in suffixes)


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def check_format() -> bool:
    # Versions differ in how they lay out the same style.
    tool = shutil.which("clang-format-14") or "clang-format"
    return passes(tool, "--dry-run", "--Werror", *project_files(*CPP_SUFFIXES))


def module_folders() -> dict[str, str]:
    """Each module's folder below src/, by the module's name."""
    folders = (path.parent for path in (ROOT / "src").rglob("CMakeLists.txt"))
    return {folder.name: folder.relative_to(ROOT / "src").as_posix() for folder in folders}


def usable_modules(module: str, folders: dict[str, str]) -> set[str]:
    """The module itself, those in its USES list, and all that they may use."""
    listing = (ROOT / "src" / folders[module] / "CMakeLists.txt").read_text()
    uses = re.search(r"framejet_module\(\s*\w+\s+USES\s+([a-z_\s]+)", listing)
    return {module}.union(*(usable_modules(m, folders) for m in (uses[1].split() if uses else [])))


def module_of(path: str, folders: dict[str, str]) -> str | None:
    return next((name for name, folder in folders.items() if path.startswith(f"{folder}/")), None)


def wrong_includes() -> Iterator[str]:
    folders = module_folders()
    usable = {module: usable_modules(module, folders) for module in folders}
    private = folders | {"..": "..", "support": "support"}
    for path in project_files(*CPP_SUFFIXES):
        if path.parts[0] not in ("include", "src", "python", "examples"):
            continue
        allowed = usable.get(module_of(path.as_posix().removeprefix("src/"), folders) or "", set())
        for number, line in enumerate((ROOT / path).read_text().splitlines(), start=1):
            found = re.match(r'\s*#\s*include\s*["<]([\w./]+)', line)
            if found and (used := module_of(found[1], private)) and used not in allowed:
                names = ", ".join(["framejet", *sorted(allowed)])
                yield f"{path}:{number}: includes from {used}, but may use only {names}"


def check_includes() -> bool:
    faults = list(wrong_includes())
    for fault in faults:
        print(fault)
    return not faults


@dataclass
class Unit:
    """Files that clang-tidy reads as one. Most of its time goes to the headers that they share."""

    name: str
    files: list[Path] = field(default_factory=list)
    flags: dict[str, None] = field(default_factory=dict)  # A set that keeps its order.
    apart: list[Path] = field(default_factory=list)  # The files that the build compiles alone.


def sources_in(compiled: Path) -> list[Path]:
    """The file itself, or those that CMake has joined in it for a unity build."""
    if compiled.parent.name != "Unity":
        return [compiled.resolve()]
    return [Path(name).resolve() for name in re.findall('#include "(.+)"', compiled.read_text())]


def units_by_target() -> list[Unit]:
    ours = {ROOT / path for path in project_files(".cpp")}
    units: dict[str, Unit] = {}
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        paths = [path for path in sources_in(Path(entry["file"])) if path in ours]
        target = re.search(r"CMakeFiles/([^/]+)\.dir", entry["command"])
        if not paths or target is None:
            continue
        unit = units.setdefault(target[1], Unit(target[1]))
        unit.files += paths
        if Path(entry["file"]).parent.name != "Unity":
            unit.apart += paths
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        prefixes = ("-D", "-I", "-isystem", "-std=")
        unit.flags.update(dict.fromkeys(word for word in words if word.startswith(prefixes)))
    return sorted(units.values(), key=lambda unit: -len(unit.files))


def tidy(unit: Unit) -> str:
    """Returns clang-tidy's findings. A unit that passed is not read again until it changes."""
    source = WORK / f"{unit.name}.cpp"
    source.write_text("".join(f'#include "{path}"  // NOLINT\n' for path in unit.files))
    expand = subprocess.run(
        ["c++", "-E", "-C", "-dD", *unit.flags, str(source)], capture_output=True, check=False
    )
    digest = hashlib.sha256(expand.stdout + (ROOT / ".clang-tidy").read_bytes()).hexdigest()
    stamp = source.with_suffix(".passed")
    if expand.returncode == 0 and stamp.exists() and stamp.read_text() == digest:
        return ""

    command = ["clang-tidy", "--quiet", str(source), "--", "-w", *unit.flags]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.write_text(digest)
        return ""
    hint = ""
    if re.search("error: (redefinition|.* is ambiguous)", result.stdout):
        hint = f"note: the files of {unit.name} are read as one, so their local names must differ\n"
    return (result.stdout or result.stderr or f"clang-tidy failed on {unit.name}\n") + hint


def check_tidy() -> bool:
    WORK.mkdir(parents=True, exist_ok=True)
    clean = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(tidy, units_by_target()):
            print(findings, end="", flush=True)
            clean = clean and not findings
    return clean


def check_python() -> bool:
    tools = ROOT / ".deps" / "venv" / "bin"
    files = project_files(".py")
    sources = [path for path in files if path.parts[0] != "tests"]
    results = [
        passes(tools / "ruff", "check", "--quiet", *files),
        passes(tools / "ruff", "format", "--quiet", "--diff", *files),
        passes(tools / "mypy", "--strict", "--no-error-summary", *sources),
    ]
    return all(results)


CHECKS: dict[str, Callable[[], bool]] = {
    "format": check_format,
    "includes": check_includes,
    "python": check_python,
    "tidy": check_tidy,
}


def main() -> int:
    names = sys.argv[1:] or list(CHECKS)
    if not set(names) <= set(CHECKS):
        print(__doc__, file=sys.stderr)
        return 2
    failed = []
    for name in names:
        print(f"lint: {name}", flush=True)
        if not CHECKS[name]():
            failed.append(name)
    print(f"lint: failed: {', '.join(failed)}" if failed else "lint: all passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
