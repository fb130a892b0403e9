"""Measures Weft beside Go and Boost.Fiber, and ordinary code with the plugin beside without.

Build the CMake target weft-benchmarks first. A missed target is reported in its row; a program
that fails or gives a wrong answer ends the run with status 1.
"""

import argparse
import itertools
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import chart
import workloads
from measure import BenchmarkError, Command, best_of, medians
from table import VERDICT_COLUMNS, Column, Table, quantity, verdict
from workloads import Fibers, Workload

NAME_COLUMNS = [Column("Name", 13, numeric=False), Column("Workload", 34, numeric=False)]


class Options(argparse.Namespace):
    names: Sequence[str] = ()
    build: Path = Path("build")
    go: str = "go"
    rounds: int = 5
    procs: int = len(os.sched_getaffinity(0))
    markdown: bool = False
    shared: bool = False
    chart: Path | None = None

    def built(self, name: str) -> Path:
        path = self.build / "bin" / name
        if not path.exists():
            hint = f"cmake --build {self.build} --target weft-benchmarks"
            raise BenchmarkError(f"{path} is missing; run: {hint}")
        return path


def output_of(*command: str | Path) -> str:
    try:
        return subprocess.check_output(command, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchmarkError(f"cannot run {command[0]}: {error}") from error


def build_go(options: Options) -> tuple[Path, str]:
    """Builds the Go side, and returns it with the name of its Go release."""
    version = output_of(options.go, "env", "GOVERSION").strip()
    if [int(part) for part in re.findall(r"\d+", version)[:2]] < [1, 26]:
        raise BenchmarkError(f"{options.go} is {version}; name Go 1.26 or later with --go")
    program = options.build.resolve() / "bin" / "weft-bench-go"
    source = Path(__file__).parent / "scheduling" / "go"
    output_of(options.go, "build", "-C", source, "-buildvcs=false", "-o", program)
    return program, version


def best_fiber_command(program: Path, workload: Workload, threads: int) -> Command:
    """Tries the settings that scheduling/fiber_setup.hpp describes, the likeliest first."""
    choices = {"FIBER_THREADS": [str(threads)]}
    if threads > 1:
        choices["FIBER_SCHEDULER"] = ["work_stealing", "shared_work"]
    if workload.fibers is Fibers.SPAWNS:
        choices["FIBER_LAUNCH"] = ["dispatch", "post"]
    candidates = [
        Command(program, workload.name, dict(zip(choices, values, strict=True)))
        for values in itertools.product(*choices.values())
    ]
    return best_of(candidates, workload.checksum)


def compare_with_peers(options: Options, chosen: Sequence[Workload]) -> None:
    weft = options.built("weft-bench-shared" if options.shared else "weft-bench")
    server, fiber = options.built("weft-http-server"), options.built("weft-bench-fiber")
    go, go_version = build_go(options)
    columns = [
        *NAME_COLUMNS,
        *(Column(heading, 11) for heading in ("Weft", go_version, "Boost.Fiber")),
        *VERDICT_COLUMNS,
        Column("Boost's settings", 23, numeric=False),
    ]
    bars = []
    for procs in sorted({1, options.procs}):
        panel = "One P" if procs == 1 else f"{procs} Ps"
        table = Table(f"{panel}: Weft over the better peer", columns, options.markdown)
        for workload in chosen:
            programs = {"WEFT_MAXPROCS": server if workload.serves else weft, "GOMAXPROCS": go}
            commands = [
                Command(program, workload.name, {variable: str(procs)}, workload.serves)
                for variable, program in programs.items()
            ]
            if workload.fibers is not Fibers.CANNOT:
                commands.append(best_fiber_command(fiber, workload, procs))
            figures = medians(commands, workload.checksum, options.rounds if workload.varies else 1)
            cells = [quantity(figure, workload.unit) for figure in figures] + ["-"]
            _, *tuning = commands[-1].settings.values()
            ratio, target = figures[0] / min(figures[1:]), workload.target_on(procs)
            bars.append(chart.Bar(panel, workload.title, ratio, target))
            judged = verdict(ratio, target)
            table.row([workload.name, workload.title, *cells[:3], *judged, ", ".join(tuning)])
    if options.chart:
        options.chart.write_text(chart.draw(bars))


def code_kibibytes(path: Path) -> float:
    _heading, sizes = output_of("size", "--format=gnu", path).splitlines()
    return int(sizes.split()[0]) / 1024


def compare_with_plain(options: Options, chosen: Sequence[str]) -> None:
    builds = ["weft-bench-plain", "weft-bench-managed"]
    plain, managed = (options.built(build) for build in builds)
    columns = [*NAME_COLUMNS, Column("Plain", 9), Column("In spawn", 8), Column("In run", 7)]
    columns += VERDICT_COLUMNS[1:]
    table = Table("The price of the plugin: a goroutine over a thread", columns, options.markdown)

    def row(name: str, title: str, base: str, ratios: Sequence[float], target: float) -> None:
        in_spawn, in_run = ratios
        met = {2: "yes", 1: "one", 0: "no"}[sum(ratio <= target for ratio in ratios)]
        table.row([name, title, base, f"{in_spawn:.3f}", f"{in_run:.3f}", f"{target:g}", met])

    rows = []
    for name in chosen:
        starts = [Command(managed, name, {"BENCH_START": start}) for start in ("spawn", "run")]
        base, *times = medians([Command(plain, name), *starts], None, options.rounds)
        rows.append([time / base for time in times])
        title = workloads.OVERHEAD[name]
        row(name, title, quantity(base, "ms"), rows[-1], workloads.OVERHEAD_TARGET)
    # A row that the plugin happens to speed up must not hide the price of the others.
    means = [geometric_mean([max(ratio, 1) for ratio in own]) for own in zip(*rows, strict=True)]
    row("", "Geometric mean, gains counted as 1", "", means, workloads.MEAN_OVERHEAD_TARGET)
    base, size = (code_kibibytes(options.built(f"{build}.o")) for build in builds)
    title = ".text of all the workloads"
    row("", title, quantity(base, "KiB"), [size / base] * 2, workloads.CODE_SIZE_TARGET)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def parse_options() -> Options:
    """The command line, with groups expanded to their workloads."""
    listing = "\n".join(f"  {group}: {' '.join(own)}" for group, own in workloads.GROUPS.items())
    known = f"groups and their workloads:\n{listing}"
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=known, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a workload or a group (default: all)")
    add("--build", type=Path, help=f"the CMake build directory (default: {Options.build})")
    add("--go", help=f"the go command (default: {Options.go})")
    add("--rounds", type=positive, help=f"runs of each program (default: {Options.rounds})")
    add("--procs", type=positive, help="Ps for the second table (default: one for each CPU)")
    add("--shared", action="store_true", help="link Weft's side with the shared library")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios to the peers in an SVG file")
    add("--markdown", action="store_true", help="print Markdown tables")
    options = Options()
    parser.parse_intermixed_args(namespace=options)

    names = options.names or list(workloads.GROUPS)
    options.names = [each for name in names for each in workloads.GROUPS.get(name, [name])]
    for name in options.names:
        if not any(name in group for group in workloads.GROUPS.values()):
            parser.error(f"unknown benchmark '{name}'\n{known}")
    return options


def main() -> None:
    options = parse_options()
    print(f"Times are medians of {options.rounds}, each from a fresh process. Lower is better.")
    try:
        with_peers = [*workloads.SCHEDULING, *workloads.WIDTH]
        if scheduling := [each for each in with_peers if each.name in options.names]:
            compare_with_peers(options, scheduling)
        if overhead := [name for name in workloads.OVERHEAD if name in options.names]:
            compare_with_plain(options, overhead)
        if "edge" in options.names:
            (extra,) = medians([Command(options.built("weft-bench"), "edge")], 1, options.rounds)
            print(
                f"\nA hot call costs {extra:.1f} ns more at a segment's edge than at the best "
                f"depth (target: {workloads.EDGE_TARGET_NANOSECONDS} ns)."
            )
    except BenchmarkError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
