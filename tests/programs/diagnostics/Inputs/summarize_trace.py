"""Holds a trace against the rules of its format, and prints each kind of thing that is in it."""

import bisect
import json
import sys
from collections import Counter, defaultdict
from decimal import Decimal
from operator import itemgetter
from typing import Any

Event = dict[str, Any]


def around(spans: list[Event], time: Decimal) -> Event:
    """The innermost span at a time, to which Perfetto ties an arrow's end."""
    after = bisect.bisect_right(spans, time, key=itemgetter("ts"))
    for index in range(after - 1, -1, -1):
        if time <= spans[index]["ts"] + spans[index]["dur"]:
            return spans[index]
    sys.exit(f"an arrow at {time} is in no slice")


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        events: list[Event] = json.load(file, parse_float=Decimal)["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    spans = defaultdict(list)
    for each in sorted((each for each in events if each["ph"] == "X"), key=itemgetter("ts")):
        spans[each["tid"]].append(each)

    found = {f"track {name}" for name in tracks.values()}
    found |= {each["name"] for each in events if each["ph"] == "i"}
    for track, on_track in spans.items():
        end = Decimal(0)
        for span in on_track:
            if span.get("cat") != "goroutine":
                found.add(f"{span['name']} on {tracks[track]}")
                continue
            assert span["ts"] >= end, f"two goroutines are on {tracks[track]} at {span['ts']}"
            end = span["ts"] + span["dur"]
            found.add(f"{span['name']!a}: {span['args']['end']}")

    if "events lost" not in found:
        starts = {each["id"]: each for each in events if each["ph"] == "s"}
        ends = [each for each in events if each["ph"] == "f"]
        assert set(Counter(each["id"] for each in ends).values()) == {1}, "arrows share an id"
        for finish in ends:
            start = starts[finish["id"]]
            assert start["ts"] <= finish["ts"], "an arrow points into the past"
            source, target = (around(spans[each["tid"]], each["ts"]) for each in (start, finish))
            found.add(f"{source['name']!a} wakes {target['name']!a}")
    print(*sorted(found), sep="\n")


if __name__ == "__main__":
    main()
