"""Runs clang-tidy on the given files, whether CMake or lit compiles them."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent

# clang-tidy cannot load the plugin.
PLUGIN_FLAG = re.compile(r"-fplugin|-Xclang=-fdepfile-entry")
# A test of diagnostics is ill-formed on purpose, and split-file's input is several files in one.
NOT_ONE_PROGRAM = re.compile(r"expected-error|RUN:.*\b(split-file|not %)")
# The flags of a RUN line that decide whether the file parses.
PARSING_FLAG = re.compile(r"(?<!\S)(-[DI][^\s%]+|-std=\S+|-fblocks|-mavx\S*)(?!\S)")


def flags_from_cmake(build: Path) -> dict[Path, list[str]]:
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # CMake ends each command with "-o OBJECT -c SOURCE".
        words = shlex.split(entry["command"])[1:-4]
        if "-include-pch" in words:
            # "-Xclang -include-pch -Xclang FILE" names a file that may not be built yet.
            position = words.index("-include-pch")
            del words[position - 1 : position + 3]
        kept = [word for word in words if not PLUGIN_FLAG.match(word)]
        flags.setdefault(Path(entry["file"]).resolve(), kept)
    return flags


def flags_from_lit(path: Path) -> list[str] | None:
    """Gives the flags for a test or its input, or None if only the plugin can judge it."""
    text = path.read_text()
    if NOT_ONE_PROGRAM.search(text):
        return None
    suite = SOURCE.joinpath(*path.relative_to(SOURCE).parts[:2])
    flags = [f"-I{SOURCE / 'include'}", f"-I{suite / 'Inputs'}", "-Wno-unknown-attributes"]
    flags.append("-std=c17" if path.suffix == ".c" else "-std=c++20")
    return flags + PARSING_FLAG.findall(" ".join(re.findall(r"RUN:.*", text)))


def tidy(path: Path, flags: list[str]) -> bool:
    command = ["clang-tidy-22", "--quiet", str(path), "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build directory")
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()

    known = flags_from_cmake(options.build)
    jobs = {}
    for path in (file.resolve() for file in options.files):
        # Headers are checked through the files that include them.
        if path.suffix in (".c", ".cpp") and (flags := known.get(path) or flags_from_lit(path)):
            jobs[path] = flags

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(tidy, jobs.keys(), jobs.values()))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} files are clean")
    sys.exit(not all(clean))


main()
