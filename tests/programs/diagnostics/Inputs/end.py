"""usage: end.py ENDING COMMAND...

Runs a command with its two outputs joined, and fails unless it ends as expected: with a status, or
with a signal such as "SIGSEGV" or "SIGSEGV (core dumped)". It may leave a core file only if $CORES
names a directory for that.
"""

import os
import resource
import signal
import subprocess
import sys

DUMPED = " (core dumped)"


def describe(status: int) -> str:
    if os.WIFEXITED(status):
        return str(os.WEXITSTATUS(status))
    return signal.Signals(os.WTERMSIG(status)).name + (DUMPED if os.WCOREDUMP(status) else "")


def prepare() -> None:
    signal.alarm(60)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (most if "CORES" in os.environ else 0, most))


def main() -> None:
    expected, *command = sys.argv[1:]
    child = subprocess.Popen(
        command, stderr=sys.stdout, preexec_fn=prepare, cwd=os.environ.get("CORES")
    )
    actual = describe(os.waitpid(child.pid, 0)[1])
    if expected not in (actual, actual.removesuffix(DUMPED)):
        sys.exit(f"{' '.join(command)} ended with {actual}, not {expected}")


if __name__ == "__main__":
    main()
