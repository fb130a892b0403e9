"""The method: a fresh process for every sample, rivals in turn, checksums checked, medians."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

HANG_SECONDS = 120.0


class BenchmarkError(Exception):
    """A program is missing, failed or gave a wrong answer."""


class TooSlowError(BenchmarkError):
    """A program ran out of time."""


@dataclass(frozen=True)
class Command:
    program: Path
    workload: str
    settings: dict[str, str] = field(default_factory=dict)
    serves: bool = False

    def words(self) -> list[str]:
        driver = [sys.executable, str(Path(__file__).with_name("http_load.py"))]
        return [*(driver if self.serves else []), str(self.program), self.workload]

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        return shlex.join([*settings, *self.words()])


@dataclass(frozen=True)
class Sample:
    figure: float
    checksum: int
    seconds: float


def sample(command: Command, checksum: int | None, timeout: float = HANG_SECONDS) -> Sample:
    """Runs the command once. With no checksum to expect, any will do."""
    start = time.monotonic()
    try:
        process = subprocess.run(
            command.words(),
            env=os.environ | command.settings,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise TooSlowError(f"{command}: no result after {timeout:.0f} s") from error
    words = process.stdout.split()
    if process.returncode != 0 or len(words) != 2:
        output = process.stdout + process.stderr
        raise BenchmarkError(f"{command}: failed with status {process.returncode}\n{output}")
    result = Sample(float(words[0]), int(words[1]), time.monotonic() - start)
    if checksum not in (None, result.checksum):
        raise BenchmarkError(f"{command}: the checksum is {result.checksum}, not {checksum}")
    return result


def medians(commands: Sequence[Command], checksum: int | None, rounds: int) -> list[float]:
    """Each command's median figure. With no checksum to expect, all must agree with the first."""
    figures: list[list[float]] = [[] for _ in commands]
    for round_number in range(rounds):
        for turn in range(len(commands)):
            index = (round_number + turn) % len(commands)  # Nobody always goes first.
            result = sample(commands[index], checksum)
            checksum = result.checksum
            figures[index].append(result.figure)
    return [median(own) for own in figures]


def best_of(candidates: Sequence[Command], checksum: int) -> Command:
    """The candidate with the lowest figure in one trial each. Hopeless trials are cut short."""
    best, *others = candidates
    if not others:
        return best
    record = sample(best, checksum)
    for candidate in others:
        try:
            trial = sample(candidate, checksum, timeout=1.5 * record.seconds + 0.2)
        except TooSlowError:
            continue
        if trial.figure < record.figure:
            best, record = candidate, trial
    return best
