"""Tries the pipeline sample on a directory of its own: pipeline.py PROGRAM."""

import random
import signal
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path


def start(*arguments: str | Path) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.argv[1], *arguments], stdout=pipe, stderr=pipe, text=True)


def expect_failure(process: subprocess.Popen[str], message: str) -> None:
    output, errors = process.communicate()
    assert (process.returncode, message in errors) == (1, True), errors
    assert "endless" not in output


with tempfile.TemporaryDirectory() as name:
    root = Path(name)
    generator = random.Random(1)
    expected = []
    for index in range(300):
        file = root / str(index % 7) / str(index)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(generator.randbytes(index * index))
        expected.append(f"{zlib.crc32(file.read_bytes()):08x}  {file}")
    for workers in ("1", "8"):
        assert sorted(start(root, workers).communicate()[0].splitlines()) == sorted(expected)

    # Only a cancellation ends the checksum of this sparse file in time.
    with (root / "endless").open("wb") as endless:
        endless.truncate(1 << 40)
    expect_failure(start(root, "8", "100"), "timed out")

    interrupted = start(root)
    assert interrupted.stdout
    interrupted.stdout.readline()
    interrupted.send_signal(signal.SIGINT)
    expect_failure(interrupted, "canceled")

    (root / "3" / "broken").symlink_to(root / "missing")
    expect_failure(start(root), "cannot read")
    expect_failure(start(root / "missing"), "No such file")
