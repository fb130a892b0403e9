"""Measures what the maps cost: their size, the time of a look-up, and compile time."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
TEMPLATE_HEAVY = [HERE.parent / "overhead" / name for name in ("json.cpp", "text.cpp")]
FUNCTIONS = 100_000
ROUNDS = 5


class Bench:
    def __init__(self, build: Path, clang: str, scratch: Path) -> None:
        self.managed = [str(build / "bin" / "weft++")]
        self.plain = [clang]
        self.scratch = scratch

    def seconds(self, compiler: list[str], *arguments: str | Path) -> float:
        """The CPU time of one compilation."""
        process = subprocess.Popen([*compiler, *arguments, "-c", "-o", self.scratch / "out.o"])
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"cannot compile {arguments}")
        return float(usage.ru_utime + usage.ru_stime)

    def compare_times(self, title: str, *arguments: str | Path) -> None:
        compilers = (self.plain, self.managed)
        rounds = [[self.seconds(each, *arguments) for each in compilers] for _ in range(ROUNDS)]
        plain, managed = (min(times[side] for times in rounds) for side in (0, 1))
        print(f"{title}: {plain:.2f} s plain, {managed:.2f} s managed, {managed / plain - 1:+.0%}")

    def section_bytes(self, compiler: list[str], source: Path) -> dict[str, int]:
        self.seconds(compiler, "-std=c++20", "-O2", source)
        listing = subprocess.check_output(["size", "-A", self.scratch / "out.o"], text=True)
        rows = [line.split() for line in listing.splitlines()]
        return {
            kind: sum(int(row[1]) for row in rows if row and row[0].startswith(kind))
            for kind in (".text", ".weft_maps", ".eh_frame")
        }

    def size(self) -> None:
        for source in TEMPLATE_HEAVY:
            plain, managed = (self.section_bytes(way, source) for way in (self.plain, self.managed))
            maps = managed[".weft_maps"] / managed[".text"]
            unwinding = (managed[".eh_frame"] - plain[".eh_frame"]) / managed[".text"]
            print(f"{source.name}: maps {maps:.1%} of .text, more unwind tables {unwinding:.1%}")

    def compile(self) -> None:
        for source in TEMPLATE_HEAVY:
            for level in ("-O0", "-O2"):
                self.compare_times(f"{source.name} {level}", "-std=c++20", level, source)

    def scaling(self) -> None:
        source = self.scratch / "long.c"
        for count in (1000, 4000, 16000):
            body = "".join(f"if (p[{n}] > sum) sum += *step(p + sum);\n" for n in range(count))
            source.write_text(f"long* step(long*); long f(long* p, long sum) {{{body}return sum;}}")
            self.compare_times(f"one function of {count} branches -O0", "-xc", "-O0", source)

    def lookup(self) -> None:
        names = [f"f{number}" for number in range(FUNCTIONS)]
        source, program = self.scratch / "many.c", self.scratch / "lookup"
        source.write_text(
            "long use(long* p) { return *p; }\n"
            + "".join(f"long {name}(long* p) {{ return use(p) + p[1]; }}\n" for name in names)
            + f"void* const functions[] = {{{', '.join(names)}}};\n"
            + f"const unsigned long function_count = {FUNCTIONS};\n"
        )
        self.seconds(self.managed, "-xc", "-O0", source)
        inputs = [HERE / "lookup.cpp", self.scratch / "out.o"]
        subprocess.run([*self.managed, "-O2", *inputs, "-o", program], check=True)
        time = median(float(subprocess.check_output(program)) for _ in range(3 * ROUNDS))
        print(f"look-up among {FUNCTIONS:,} functions: {time:.0f} ns")


def main() -> None:
    known = ["size", "compile", "scaling", "lookup"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=known, help="take one measurement (default: all)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build directory")
    parser.add_argument("--clang", default="clang++-22", help="the compiler to compare with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.build, options.clang, Path(scratch))
        for name in [options.only] if options.only else known:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
