"""The workloads: their names, their targets and the checksums that a right answer has."""

from dataclasses import dataclass
from enum import Enum, auto
from math import isqrt

MILLION = 1_000_000


class Fibers(Enum):
    """What Boost.Fiber can do with a workload, and so which of its settings are worth a trial."""

    CANNOT = auto()  # Or it has no such program here.
    RUNS = auto()  # Only the scheduler matters.
    SPAWNS = auto()  # So does the launch policy.


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    unit: str
    checksum: int
    fibers: Fibers
    target: float = 0.5  # The most that Weft's figure may be, over the better peer's.
    varies: bool = True  # If not, one round is enough.
    one_p_target: float | None = None  # If it differs.
    serves: bool = False  # The programs are HTTP servers, which http_load.py measures.

    def target_on(self, procs: int) -> float:
        return self.one_p_target if procs == 1 and self.one_p_target else self.target


def sum_of_primes_to(last: int) -> int:
    return sum(n for n in range(2, last + 1) if all(n % d for d in range(2, isqrt(n) + 1)))


def sum_below(end: int) -> int:
    return end * (end - 1) // 2


SCHEDULING = [
    Workload("yield", "Yield, 100 goroutines", "ns", 100 * 50_000, Fibers.RUNS),
    Workload("spawn", "Spawn and finish a million, each", "ns", sum_below(MILLION), Fibers.SPAWNS),
    Workload("ping-pong", "Unbuffered round trip", "ns", MILLION, Fibers.RUNS),
    Workload("buffered", "Buffered channel, 4 to 4", "ns", 4 * sum_below(MILLION), Fibers.RUNS),
    Workload("select", "Select over 4 channels", "ns", 4 * sum_below(MILLION), Fibers.CANNOT),
    Workload("mutex", "One mutex, 64 goroutines", "ns", 64 * 100_000, Fibers.RUNS, one_p_target=1),
    Workload("skynet", "Skynet, a million leaves", "ms", sum_below(MILLION), Fibers.SPAWNS),
    Workload("sieve", "Prime sieve, 3,000 primes", "ms", sum_of_primes_to(27_449), Fibers.RUNS),
    Workload("sleep", "CPU per sleep, 100,000 sleepers", "ns", 100_000, Fibers.RUNS),
    Workload(
        "parked", "Resident, each of a million parked", "bytes", MILLION, Fibers.RUNS, varies=False
    ),
    Workload(
        "recursion",
        "Recursion 10,000 deep, per frame",
        "ns",
        1000 * sum_below(10_001),
        Fibers.CANNOT,
    ),
    Workload("lateness", "p99 lateness of 1 ms beside hogs", "us", 200, Fibers.CANNOT, 0.005),
    Workload("stop", "Stop and restart beside hogs", "us", 200, Fibers.CANNOT, 0.6, one_p_target=1),
    Workload("blocking", "200 blocking 20 ms system calls", "ms", 200, Fibers.CANNOT, 0.7),
    Workload("echo", "Loopback echo, 64 connections", "us", 64 * 1000 * 64, Fibers.CANNOT, 0.75),
    Workload("http", "HTTP under wrk, per request", "us", 1, Fibers.CANNOT, 0.67, serves=True),
    Workload(
        "http-p99", "HTTP p99 beside heavy requests", "us", 1, Fibers.CANNOT, 0.1, serves=True
    ),
    Workload(
        "http-idle",
        "HTTP, each idle connection",
        "bytes",
        1,
        Fibers.CANNOT,
        varies=False,
        serves=True,
    ),
]

WIDTH = [
    Workload("timeout", "Timed round trip, a million timers", "ns", MILLION, Fibers.RUNS),
    Workload("task", "Spawn and get the result", "ns", sum_below(MILLION), Fibers.SPAWNS),
    Workload("wide", "256-byte elements, room for 16", "ns", sum_below(MILLION), Fibers.CANNOT),
    Workload(
        "strings", "Strings, room for 1,024", "ns", MILLION // 64 * sum_below(64), Fibers.CANNOT
    ),
    Workload("ring", "Ring of 10, per hop", "ns", 3 * MILLION, Fibers.CANNOT),
    Workload("large-ring", "Ring of a million, per hop", "ns", 3 * MILLION, Fibers.CANNOT),
    Workload(
        "parked-deep",
        "Resident, parked ten frames deep",
        "bytes",
        MILLION,
        Fibers.CANNOT,
        varies=False,
    ),
    Workload("threads", "Two plain threads send", "ns", 2 * sum_below(MILLION), Fibers.CANNOT),
]

# Ordinary code, with the plugin over without. The two builds check each other's checksums.
OVERHEAD = {
    "json": "Print and parse with nlohmann-json",
    "regex": "Search with std::regex",
    "sort": "Sort strings",
    "map": "std::map",
    "unordered-map": "std::unordered_map",
    "trees": "Allocate and free binary trees",
    "virtual": "Virtual dispatch",
    "libm": "exp, sin, log and pow",
    "iostreams": "Write and read string streams",
    "thread-local": "thread_local access",
    "eigen": "Multiply and solve with Eigen",
    "fib": "Recursive Fibonacci",
}
OVERHEAD_TARGET = 1.15
MEAN_OVERHEAD_TARGET = 1.03
CODE_SIZE_TARGET = 1.15
EDGE_TARGET_NANOSECONDS = 3

GROUPS = {
    "scheduling": [workload.name for workload in SCHEDULING],
    "width": [workload.name for workload in WIDTH],
    "overhead": [*OVERHEAD, "edge"],
}
