"""`cmake --install`, and the CMake projects of users. scripts/check-packages does the rest."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from built import BUILD, COMMAND, ROOT, call, output_of
from needs import require

PROJECT = Path(__file__).parent / "project"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An installation that was moved to another folder afterwards."""
    folder = tmp_path_factory.mktemp("install")
    for part in ("runtime", "openvino", "development", "data", "system"):
        where = ["--prefix", str(folder / "first")]
        output_of("cmake", "--install", BUILD, *where, "--component", f"framejet_{part}")
    return (folder / "first").rename(folder / "moved here")


def library_of(prefix: Path) -> Path:
    return next(prefix.rglob("libframejet.so.*"))


def finding(command: Path, subject: str) -> str:
    return next(line for line in call(command, "doctor").stdout.splitlines() if subject in line)


def test_the_command_finds_its_library_and_openvino(prefix: Path) -> None:
    assert finding(prefix / "bin/framejet", "OpenVINO").startswith("ok")
    assert (library_of(prefix).parent / "framejet-runtime/openvino-licenses/LICENSE").exists()


def test_no_installed_file_knows_where_it_was_built(prefix: Path) -> None:
    paths = rf"(?<![\w.}}])(\Q{ROOT}\E|\Q{BUILD}\E)/"
    search = call("grep", "-rlP", "--exclude-dir=framejet-runtime", paths, prefix)
    assert (search.returncode, search.stdout) == (1, "")


def test_the_library_exports_only_its_namespace(prefix: Path) -> None:
    symbols = output_of("nm", "-D", "--defined-only", "-j", library_of(prefix)).split()
    assert "_ZTIN8framejet11ConfigErrorE" in symbols
    assert [name for name in symbols if not re.match("_Z[A-Z]+8framejet", name)] == []


def test_a_project_finds_the_package_and_runs_a_model(prefix: Path, tmp_path: Path) -> None:
    configure = ["cmake", "-GNinja", f"-S{PROJECT}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    too_new = call(*configure, "-B", tmp_path / "refused", "-DWANTED_VERSION=99")
    assert 'requested version "99"' in " ".join(too_new.stderr.split())

    version = output_of(COMMAND, "--version")
    output_of(*configure, "-B", tmp_path, f"-DWANTED_VERSION={version.split()[1]}")
    assert version in output_of("ninja", "-C", tmp_path, "count", "version")
    assets = require(os.environ.get("FRAMEJET_TEST_ASSETS"), "no FRAMEJET_TEST_ASSETS")
    job = [f"{assets}/models/yolox_nano.onnx", f"{assets}/images/bus.jpg"]
    assert "bus: 1" in output_of(tmp_path / "count", *job)


def test_a_python_package_takes_nvrtc_from_its_wheel(prefix: Path, tmp_path: Path) -> None:
    found = re.search(r"ok +NVRTC +(\d+).*, at (.+)", finding(COMMAND, "NVRTC"))
    require(found, "no NVRTC")
    wheel = tmp_path / "nvidia" / ("cuda_nvrtc" if found[1] == "12" else "cu13") / "lib"
    wheel.parent.mkdir(parents=True)
    wheel.symlink_to(Path(found[2]).parent)
    package = tmp_path / "framejet"
    shutil.copytree(prefix / "bin", package / "bin")
    libraries = package / library_of(prefix).parent.relative_to(prefix)
    libraries.mkdir()
    shutil.copy(library_of(prefix), libraries)

    assert str(wheel) not in finding(package / "bin/framejet", "NVRTC")
    (package / "__init__.py").touch()
    assert re.match(f"ok .* at {wheel}/", finding(package / "bin/framejet", "NVRTC"))
    assert f"belong in {libraries}/framejet-runtime" in finding(
        package / "bin/framejet", "OpenVINO"
    )


def configure_as_part(folder: Path) -> list[str]:
    """FetchContent, with this tree in place of a clone."""
    source = ["-DGIT_URL=none", f"-DFETCHCONTENT_SOURCE_DIR_FRAMEJET={ROOT}"]
    return ["cmake", "-GNinja", f"-S{PROJECT}", f"-B{folder}", *source, "-DFRAMEJET_OPENVINO=OFF"]


def test_nothing_leaks_into_a_parent_project(tmp_path: Path) -> None:
    settings = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_CXX_VISIBILITY_PRESET=hidden"]
    output_of(*configure_as_part(tmp_path), *settings)
    entries = json.loads((tmp_path / "compile_commands.json").read_text())
    flags = {Path(entry["file"]).name: entry["command"].split() for entry in entries}

    assert not [name for name in flags if name.endswith("_test.cpp")]
    theirs, ours = flags["count_objects.cpp"], flags["version.cpp"]
    assert [flag for flag in theirs if re.match("-[OWfI]|-DNDEBUG", flag)] == [
        f"-I{ROOT}/include",
        "-fvisibility=hidden",
    ]
    assert "-O2" in ours
    assert not {"-Werror", "-fvisibility=hidden"} & set(ours)
    assert "build count: CXX_EXECUTABLE" in (tmp_path / "build.ninja").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "CMakeCache.txt").read_text()
    assert "Installing" not in output_of("cmake", "--install", tmp_path, "--prefix", tmp_path / "p")


def test_all_missing_packages_are_named_at_once(tmp_path: Path) -> None:
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "yaml-cpp")]
    error = call(*configure_as_part(tmp_path), *hidden).stderr
    assert "sudo apt-get install libcli11-dev libyaml-cpp-dev\n" in error
