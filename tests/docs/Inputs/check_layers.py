"""Holds the includes to the order of the folders in the architecture page: check_layers.py ROOT."""

import re
import sys
from pathlib import Path

ROOT = Path(sys.argv[1])
PAGE = (ROOT / "docs/architecture.md").read_text()

problems = []
for part in ("clang-plugin", "runtime"):
    order = re.findall(rf"^\| `{part}/(\w+)` \|", PAGE, re.MULTILINE)
    folders = sorted(path.name for path in (ROOT / part).iterdir() if path.is_dir())
    if sorted(order) != folders:
        sys.exit(f"the page lists {order}, but {part} has {folders}")
    for rank, folder in enumerate(order):
        for path in (ROOT / part / folder).rglob("*.*"):
            for used in re.findall(r'#include "(\w+)/', path.read_text(errors="replace")):
                if used in order[rank + 1 :]:
                    problems.append(f"{path} includes a file of {used}, which comes later")
sys.exit("\n".join(problems) or None)
