"""The workloads: their names, their targets and the checksums that a right answer has."""

from dataclasses import dataclass
from enum import Enum, auto
from math import isqrt

MILLION = 1_000_000


class Fibers(Enum):
    """What Boost.Fiber can do with a workload, and so which of its settings are worth a trial."""

    CANNOT = auto()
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
    Workload("mutex", "One mutex, 64 goroutines", "ns", 64 * 100_000, Fibers.RUNS),
    Workload("timeout", "Timed round trip, a million timers", "ns", MILLION, Fibers.RUNS),
    Workload("task", "Spawn and get the result", "ns", sum_below(MILLION), Fibers.SPAWNS),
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
    Workload("stop", "Stop and restart beside hogs", "us", 200, Fibers.CANNOT, 1.0),
    Workload("blocking", "200 blocking 20 ms system calls", "ms", 200, Fibers.CANNOT, 0.7),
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

GROUPS = {"scheduling": [workload.name for workload in SCHEDULING], "overhead": list(OVERHEAD)}
