"""Turns the output of `weft-maps --json` into one line a function, for FileCheck."""

import json
import sys

for function in json.load(sys.stdin)["functions"]:
    ranges = [(each["begin"], each["end"]) for each in function["unsafe_ranges"]]
    if ranges == [(0, function["size"])]:
        safety = "one unsafe range over the whole body"
    elif sum(end - begin for begin, end in ranges) < function["size"]:
        safety = "some safe points"
    else:
        safety = "several ranges and no safe point"
    kind = "nosplit" if function["nosplit"] else "splittable"
    check = "check" if function["stack_check"] else "no check"
    print(f"{function['name']}: {kind}, {check}, {safety}")
