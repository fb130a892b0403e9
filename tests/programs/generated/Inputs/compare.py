"""Builds seeded random programs with and without Weft, and compares what they print.

The sources of a program that fails stay in PREFIX.sources.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path
from random import Random

from program import FOREIGN_FILE, MANAGED_FILES, Generator

HERE = Path(__file__).resolve().parent
SHARED_INPUTS = HERE.parent.parent / "Inputs"
GOROUTINES = "12"
# Not -fstack-clash-protection: with it, Clang itself miscompiles some variadic functions.
OPTIONAL_FLAGS = [
    "-fPIC",
    "-fno-plt",
    "-fno-omit-frame-pointer",
    "-fstack-protector-strong",
    "-fcf-protection",
    "-fno-inline",
]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, required=True, help="the first seed")
    parser.add_argument("--count", type=int, required=True, help="how many seeds")
    parser.add_argument("--level", required=True, help="the managed files' optimisation flag")
    parser.add_argument("--prefix", required=True, help="of the drivers' objects, and all output")
    parser.add_argument("--managed", required=True, help="the path of weft++")
    parser.add_argument("--foreign", required=True, help="the path of clang++")
    return parser.parse_args()


def commands(random: Random, sources: Path, options: argparse.Namespace) -> list[list[str]]:
    # -march changes how vectors are passed, so every file gets the same one.
    common = ["-std=c++20", "-w", f"-I{HERE}", f"-I{SHARED_INPUTS}"]
    common += random.choice([[], ["-march=native"]])
    extra = [flag for flag in OPTIONAL_FLAGS if random.random() < 0.25]
    level = (
        options.level if options.level == "-O0" else random.choice([options.level, "-O3", "-Os"])
    )
    managed = [str(sources / name) for name in MANAGED_FILES]
    foreign = f"{options.prefix}.foreign.o"
    # The order decides whose copy of an inline function the linker keeps.
    inputs = random.choice([[foreign, *managed], [*managed, foreign]])
    plain, weft = f"{options.prefix}.plain", f"{options.prefix}.weft"
    return [
        [options.foreign, *common, "-O1", "-c", str(sources / FOREIGN_FILE), "-o", foreign],
        [options.foreign, *common, *inputs, f"{options.prefix}.thread.o", "-o", plain],
        [
            options.managed,
            *common,
            level,
            *extra,
            *inputs,
            f"{options.prefix}.goroutines.o",
            "-o",
            weft,
        ],
        [sys.executable, str(SHARED_INPUTS / "run.py"), "--like", plain, weft, GOROUTINES],
    ]


def main() -> None:
    options = parse_options()
    sources = Path(f"{options.prefix}.sources")
    sources.mkdir(exist_ok=True)
    for seed in range(options.first, options.first + options.count):
        random = Random(f"{seed}{options.level}")
        for name, text in Generator(random).files().items():
            (sources / name).write_text(text)
        for command in commands(random, sources, options):
            if subprocess.run(command, check=False).returncode != 0:
                sys.exit(f"seed {seed} failed in: {shlex.join(command)}")


if __name__ == "__main__":
    main()
