"""Compiles the ```cpp blocks of Markdown files, in the current directory.

A block is a whole file, or else the body of a goroutine, and may rely on prelude.hpp. If the next
block is marked ```output, the program is run and must print exactly that.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

BLOCK = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^ *#include .*$", re.MULTILINE)
FLAGS = ["-std=c++20", "-Wall", "-Wno-unused", "-Wno-c++23-lambda-attributes", "-Werror"]
HANG_SECONDS = 60


@dataclass(frozen=True)
class Snippet:
    page: Path
    line: int
    code: str
    output: str | None

    def forms(self) -> list[str]:
        """The files that it may stand for."""
        position = f'#line {self.line} "{self.page.name}"\n'
        whole = position + self.code
        if "int main(" in self.code:
            return [whole]
        includes = "\n".join(INCLUDE.findall(self.code))
        statements = position + INCLUDE.sub("", self.code)
        body = f"{includes}\nint main() {{ weft::run([] {{\n{statements}}}); }}\n"
        return [body] if self.output is not None else [whole, body]


def snippets_of(page: Path) -> list[Snippet]:
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    return [
        Snippet(
            page,
            line=text.count("\n", 0, block.start(3)) + 1,
            code=block[3],
            output=after[3] if after and after[2] == "output" else None,
        )
        for block, after in zip_longest(blocks, blocks[1:])
        if block[2] in ("cpp", "c++")
    ]


def problem_with(snippet: Snippet, compiler: str) -> str:
    """Empty if there is none."""
    program = Path(f"{snippet.page.stem}-{snippet.line}").resolve()
    command = [compiler, *FLAGS, "-include-pch", "prelude.pch", "-xc++", "-", "-o", str(program)]
    if snippet.output is None:
        command.append("-c")
    errors = ""
    for form in snippet.forms():
        built = subprocess.run(command, input=form, capture_output=True, text=True, check=False)
        if built.returncode == 0:
            break
        errors += built.stderr
    else:
        return errors
    if snippet.output is None:
        return ""

    place = f"{snippet.page.name}:{snippet.line}"
    ran = subprocess.run(program, capture_output=True, text=True, timeout=HANG_SECONDS, check=False)
    if ran.returncode != 0:
        return f"{place}: ended with status {ran.returncode}\n{ran.stderr}"
    if ran.stdout != snippet.output:
        return f"{place}: printed {ran.stdout!r}, not {snippet.output!r}"
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--compiler", help="the weft++ to check them with")
    action.add_argument("--print-first", action="store_true", help="only print the first block")
    parser.add_argument("pages", nargs="+", type=Path)
    options = parser.parse_args()
    snippets = [snippet for page in options.pages for snippet in snippets_of(page)]
    if options.print_first:
        print(snippets[0].code)
        return 0

    prelude = Path(__file__).with_name("prelude.hpp")
    subprocess.run([options.compiler, *FLAGS, prelude, "-o", "prelude.pch"], check=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        problems = list(pool.map(lambda each: problem_with(each, options.compiler), snippets))
    print(*filter(None, problems), sep="\n")
    print(f"{problems.count('')} of {len(snippets)} snippets pass")
    return 1 if any(problems) or not snippets else 0


sys.exit(main())
