"""Runs weft-maps on damaged copies of files. It must answer or refuse, and never crash or hang."""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

MODES = [["--json"], ["--function", "."], ["--stats"], ["--verify"]]
REFUSED = 1


def damage(original: bytes, generator: random.Random) -> bytes:
    if generator.random() < 0.1:
        return original[: generator.randrange(len(original))]
    damaged = bytearray(original)
    for _ in range(generator.choice([1, 4, 16])):
        value = generator.choice([0, 0x7F, 0x80, 0xFF, generator.randrange(256)])
        damaged[generator.randrange(len(damaged))] = value
    return bytes(damaged)


def inspect(tool: str, path: Path, mode: list[str]) -> int:
    result = subprocess.run([tool, path, *mode], capture_output=True, timeout=60, check=False)
    explained = result.returncode == REFUSED and b"weft-maps: error: " in result.stderr
    if result.returncode != 0 and not explained:
        sys.exit(f"{path} {mode}: status {result.returncode}, {result.stderr!r}")
    if result.returncode == 0 and mode == ["--json"]:
        json.loads(result.stdout.decode("utf-8"))
    return result.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, required=True, help="damaged copies of each file")
    parser.add_argument("tool")
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()

    generator = random.Random(options.seed)
    for path in options.files:
        original = path.read_bytes()
        copy = path.with_stem("damaged")
        statuses = set()
        for turn in range(options.count):
            copy.write_bytes(damage(original, generator))
            statuses.add(inspect(options.tool, copy, MODES[turn % len(MODES)]))
        if statuses != {0, REFUSED}:
            sys.exit(f"{path}: expected both answers and refusals, but saw only {statuses}")


main()
