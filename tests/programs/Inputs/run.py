"""Runs a program in every mode: plain and under stress, on one P and on several.

Every run must end in time, in the expected way, and print the same text, which is printed once.
"""

import argparse
import difflib
import itertools
import os
import re
import shlex
import subprocess
import sys

TIME_LIMIT_SECONDS = 60
TIMED_OUT = 124


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--procs", default="1,3", help="values of WEFT_MAXPROCS, with commas")
    parser.add_argument("--debug", help="a setting to add to WEFT_DEBUG")
    parser.add_argument("--no-stress", action="store_true", help="leave out the runs under stress")
    parser.add_argument("--like", help="a program that prints the right text, given the arguments")
    parser.add_argument("--stderr", default="", help="a pattern that standard error must hold")
    ending = parser.add_mutually_exclusive_group()
    ending.add_argument("--status", type=int, default=0, help="the exit status to expect")
    ending.add_argument("--fatal", help="a pattern for Weft's message, as it ends the program")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    return parser.parse_args()


def execute(command: list[str], settings: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["timeout", "--kill-after=5", str(TIME_LIMIT_SECONDS), *command],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        errors="backslashreplace",
        check=False,
    )


def modes(options: argparse.Namespace) -> list[dict[str, str]]:
    stress_settings = [""] if options.no_stress else ["", "stress=1"]
    return [
        {"WEFT_MAXPROCS": procs, "WEFT_DEBUG": ",".join(filter(None, [stress, options.debug]))}
        for stress, procs in itertools.product(stress_settings, options.procs.split(","))
    ]


def wrong_ending(result: subprocess.CompletedProcess[str], options: argparse.Namespace) -> str:
    """Says what is wrong with how a run ended, or nothing."""
    if result.returncode == TIMED_OUT:
        return "it hung"
    if options.fatal:
        if result.returncode == 0:
            return "it succeeded"
        if not re.search(f"^weft: .*{options.fatal}", result.stderr, re.MULTILINE | re.DOTALL):
            return f"no message matches {options.fatal!r} (status {result.returncode})"
    elif result.returncode != options.status:
        return f"status {result.returncode}, not {options.status}"
    if not re.search(options.stderr, result.stderr):
        return f"standard error does not match {options.stderr!r}"
    return ""


def difference(expected: str, actual: str) -> str:
    lines = difflib.unified_diff(
        expected.splitlines(), actual.splitlines(), "expected", "actual", lineterm=""
    )
    return "\n".join(itertools.islice(lines, 40))


def main() -> None:
    options = parse_options()
    expected = None
    if options.like:
        reference = execute([options.like, *options.command[1:]], {})
        if reference.returncode != 0 or not reference.stdout:
            sys.exit(f"{options.like} failed, or printed nothing\n{reference.stderr}")
        expected = reference.stdout
    for settings in modes(options):
        result = execute(options.command, settings)
        if expected is None:
            expected = result.stdout
        if problem := wrong_ending(result, options) or difference(expected, result.stdout):
            assignments = [f"{name}={value}" for name, value in settings.items()]
            sys.exit(f"{shlex.join(assignments + options.command)}: {problem}\n{result.stderr}")
    if not options.like:
        print(expected, end="")


if __name__ == "__main__":
    main()
