"""Parses weft-maps' JSON strictly and prints each function on one line, for FileCheck."""

import json
import sys

for function in json.loads(sys.stdin.buffer.read().decode("utf-8"))["functions"]:
    print(json.dumps(function))
