"""Checks that the code compiles for a Jetson: for aarch64, with Ubuntu 22.04's GCC and headers.

It makes no object files. With names, it checks only those CMake targets.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lint import ROOT, Unit, units_by_target

COMPILER = "aarch64-linux-gnu-g++-11"
PREFIX = (ROOT / ".deps" / "ubuntu-22.04").resolve()
WORK = ROOT / "build" / "portability"

# From conda-forge. The other libraries' headers are this machine's.
PACKAGES = (
    "ffmpeg=4.4.2",
    "fmt=8.1.1",
    "gmock=1.11.0",
    "gtest=1.11.0",
    "libprotobuf=3.12.4",
    "librdkafka=1.8.2.*",
    "nlohmann_json=3.10.5",
    "spdlog=1.9.2",
    "yaml-cpp=0.7.0",
)
ONNX = "onnx==1.7.0"


def install_onnx_headers() -> None:
    """The wheel has the schema, but not the headers that protoc makes of it."""
    include = PREFIX / "include"
    with tempfile.TemporaryDirectory() as folder:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        wheel_tags = ["--only-binary=:all:", "--python-version=3.8", "--platform=manylinux1_x86_64"]
        subprocess.run([*download, *wheel_tags, "--dest", folder, ONNX], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            wheel.extractall(include, ["onnx/onnx-ml.proto", "onnx/onnx_pb.h"])
    # The wheel is built on Protobuf's lite runtime, and Debian's package on the full one.
    schema = include / "onnx" / "onnx-ml.proto"
    schema.write_text(schema.read_text().replace("LITE_RUNTIME", "SPEED"))
    protoc = PREFIX / "bin" / "protoc"
    subprocess.run([protoc, "--cpp_out=.", "onnx/onnx-ml.proto"], cwd=include, check=True)


def install_headers() -> None:
    stamp = PREFIX / "packages.txt"
    wanted = " ".join([*PACKAGES, ONNX])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if shutil.which("micromamba") is None:
        sys.exit("portability: Ubuntu 22.04's headers come from conda-forge: install micromamba")
    create = ["micromamba", "create", "--quiet", "--yes", "--no-deps", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", str(PREFIX), *PACKAGES], check=True)
    install_onnx_headers()
    stamp.write_text(wanted)


def parts_of(unit: Unit) -> list[Unit]:
    """Splits a target as the build does: into its unity file, and the files that stay apart."""
    joined = [path for path in unit.files if path not in unit.apart]
    parts = [Unit(f"{unit.name}.{path.stem}", [path], unit.flags) for path in unit.apart]
    return [Unit(unit.name, joined, unit.flags), *parts] if joined else parts


def compile_unit(unit: Unit) -> str:
    """Returns the compiler's errors and warnings."""
    source = WORK / f"{unit.name}.cpp"
    source.write_text("".join(f'#include "{path}"\n' for path in unit.files))
    # Some portable headers lie in the host's multiarch folder, which must not hide aarch64's.
    host_headers = f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"
    flags = [flag for flag in unit.flags if not flag.endswith(host_headers)]
    folders = [f"-isystem{PREFIX}/include", f"-idirafter{host_headers}"]
    warnings = ["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Wno-psabi"]
    warnings.append("-Wno-subobject-linkage")  # It takes an included .cpp for a header.
    command = [COMPILER, "-fsyntax-only", "-Werror", *warnings, *folders, *flags, str(source)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else f"{result.stderr}portability: {unit.name} fails\n"


def main() -> int:
    units = {unit.name: unit for unit in units_by_target()}
    names = sys.argv[1:] or list(units)
    if not set(names) <= set(units):
        print(f"{__doc__}\nThe targets are {', '.join(sorted(units))}.", file=sys.stderr)
        return 2
    install_headers()
    WORK.mkdir(parents=True, exist_ok=True)
    parts = [part for name in names for part in parts_of(units[name])]
    failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(compile_unit, parts):
            print(findings, end="", flush=True)
            failed += bool(findings)
    print(f"portability: {len(parts) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
