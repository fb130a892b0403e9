"""Configures lit for every suite. Run one with `lit -sv BUILD/tests/SUITE[/FILE]`.

`--param prefix=DIR` tests the Weft that is installed in DIR instead of the build tree's.
"""

import os
import shlex
import sys
from typing import TYPE_CHECKING, Any

import lit.formats  # type: ignore

if TYPE_CHECKING:  # lit supplies these.
    config: Any = None
    lit_config: Any = None

config.name = "weft"
config.test_format = lit.formats.ShTest()
config.test_source_root = os.path.dirname(__file__)
config.suffixes = [".c", ".cpp", ".ll", ".s", ".test"]
config.excludes = ["Inputs", "bench", "runtime"]

prefix = lit_config.params.get("prefix", config.weft_build)
paths = {
    "%weftxx": f"{prefix}/bin/weft++",
    "%weft-maps": f"{prefix}/bin/weft-maps",
    "%plugin": f"{prefix}/lib/weft-plugin.so",
    "%include": f"{prefix}/include",
    "%libdir": f"{prefix}/lib",
    "%clangxx": config.clangxx,
    "%clang": config.clang,
    "%cmake": config.cmake,
    "%python": sys.executable,
    "%build": config.weft_build,
    "%source": config.weft_source,
}
config.substitutions += [(name, shlex.quote(path)) for name, path in paths.items()]

config.environment["PATH"] = os.pathsep.join([config.llvm_tools, config.environment["PATH"]])
if "WEFT_DEBUG" in os.environ:
    config.environment["WEFT_DEBUG"] = os.environ["WEFT_DEBUG"]
