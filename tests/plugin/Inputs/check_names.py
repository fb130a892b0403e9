"""Reads weft-maps' JSON, and checks that each function is what its name says."""

import json
import sys

counts = {"nosplit": 0, "nopreempt": 0}
for function in json.load(sys.stdin)["functions"]:
    name = function["name"]
    for kind in counts:
        assert function[kind] == (f"{kind}_" in name), name
        if function[kind]:
            counts[kind] += 1
            whole = [{"begin": 0, "end": function["size"], "reason": kind}]
            assert function["unsafe_ranges"] == whole, name
    assert function["stack_check"] == (not function["nosplit"]), name
print(", ".join(f"{kind} {count}" for kind, count in counts.items()))
