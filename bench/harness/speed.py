"""Measures the cost of walks: their time on this machine, their instructions on ARM64, and their system calls."""

from __future__ import annotations

import json
import os
import re
import statistics
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from .places import BUILD, HOST, bench, command, contestants, output_of, unwinder

Row = dict[str, Any]  # by contestant: a number, or why there is none


@dataclass(frozen=True)
class Case:
    code: str
    mode: str
    depth: int = 48
    methods: int = 4096

    def __str__(self) -> str:
        return f"{self.mode}, {CODE[self.code]}, depth {self.depth:,}" + \
            (f", {self.methods:,} methods" if self.code == "jit" else "")

    def stacks(self) -> int:
        """Returns how many stacks to walk.

        A cold run has as many frames as there are functions, so two frames in three are new.
        """
        return {"cold": FUNCTIONS // self.depth, "flushed": 20, "interrupted": 500, "churn": 2000} \
            .get(self.mode, 50000 // self.depth)

    def arguments(self, arch: str, stacks: int, rounds: int, libraries: list[str]) -> list[str]:
        code = str(bench(arch) / "links.so") if self.code == "library" else self.code
        return [str(bench(arch) / "walks"), code, self.mode,
                *map(str, (self.depth, self.methods, stacks, rounds)), *libraries]


CODE = {"framed": "C with frame pointers", "frameless": "C without", "library": "C loaded by dlopen",
        "jit": "JIT code"}
FUNCTIONS = 4096
METHODS = [FUNCTIONS, 100000, 1000000]
HEADLINES = [Case(code, mode) for code in ("jit", "framed") for mode in ("warm", "cold", "flushed")]
SINGLE_THREADED = [
    *HEADLINES,
    *(Case(code, mode) for code in ("frameless", "library") for mode in ("warm", "cold")),
    Case("framed", "interrupted"),
    *(Case("framed", "warm", depth) for depth in (8, 128, 1024)),
    *(Case("jit", "warm", methods=methods) for methods in METHODS[1:]),
]
ROUNDS = {"churn": 3, "flushed": 11}
PEER = "stock unw_backtrace"
CHURN = [Case("jit", "churn", methods=methods) for methods in METHODS]


def unwinders(arch: str, only_ours: bool = False) -> list[str]:
    """Returns the libraries of the contestants to time.

    libdw is left out because it is not meant to run inside the process, and stock_dynamic because jitunwind helps it
    with each walk.
    """
    names = [name for name in contestants(arch) if name not in ("libdw", "stock_dynamic")]
    return [str(unwinder(arch, name)) for name in names[:1 if only_ours else None]]


def by_name(output: str) -> dict[str, list[Row]]:
    rounds = defaultdict(list)
    for line in output.splitlines():
        if line.startswith("{"):
            rounds[json.loads(line)["name"]].append(json.loads(line))
    return rounds


def fault_in(rounds: list[Row]) -> str:
    return next((str(one.get("fault", "fails")) for one in rounds if one.get("wrong") != 0), "")


def timed(case: Case) -> dict[str, Row]:
    """Returns the nanoseconds for each frame, as the median of rounds in which the contestants take turns.

    A shared machine's speed drifts, so the lead over stock libunwind is computed separately in each round.
    """
    arguments = case.arguments(HOST, case.stacks(), ROUNDS.get(case.mode, 41), unwinders(HOST))
    results = by_name(output_of(command(HOST, arguments, {})))
    times = {name: [one["nanoseconds"] / one["frames"] for one in rounds]
             for name, rounds in results.items() if not fault_in(rounds)}
    return {name: {"fault": fault_in(rounds)} if name not in times else {
        "per_frame": statistics.median(times[name]),
        "lead": statistics.median(theirs / ours for theirs, ours in zip(times[PEER], times[name]))
        if PEER in times else None,
        "slowest_walk": max(one["slowest"] for one in rounds) if case.mode == "churn" else None,
        "waits": sum(one["waits"] for one in rounds),
    } for name, rounds in results.items()}


def counted(case: Case, library: str) -> tuple[str, Row]:
    """Counts the ARM64 instructions for each frame, as the difference between runs with and without the walks."""
    totals = []
    for counted_part in ("rest", "walk"):  # equal lengths keep the addresses the same in both runs
        output = output_of(command("aarch64", case.arguments("aarch64", min(case.stacks(), 200), 1, [library]),
                                   {"QEMU_PLUGIN": str(BUILD / "count.so"), "BENCH_COUNT": counted_part}))
        totals.append(int(re.findall(r"instructions (\d+)", output)[0]) if "nanoseconds" in output else 0)
    ((name, rounds),) = by_name(output).items()
    fault = fault_in(rounds)
    return name, {"fault": fault} if fault else {"per_frame": (totals[1] - totals[0]) / rounds[0]["frames"]}


def system_calls(case: Case, library: str) -> tuple[str, Row]:
    walks = min(case.stacks(), 100)
    with tempfile.NamedTemporaryFile("r") as trace:
        program = ["strace", "-f", "-qq", "-e", "signal=none", "-o", trace.name,
                   *case.arguments(HOST, walks, 1, [library])]
        output = output_of(command(HOST, program, {}))
        calls = [line for line in trace if "resumed>" not in line]
    ((name, rounds),) = by_name(output).items()
    if fault_in(rounds):
        return name, {"fault": fault_in(rounds)}
    # The measured pass lies between the last two calls to getrusage. The harness's own system calls are left out.
    *_, first, last = (index for index, line in enumerate(calls) if "getrusage(" in line)
    own = [line for line in calls[first + 1:last] if not re.search(r" (clock_gettime|wait4)\(", line)]
    return name, {"per_walk": len(own) / walks}


def registration() -> Row:
    """Returns the median cost of registering one method, measured in fresh processes."""
    runs: dict[int, list[Row]] = defaultdict(list)
    for _ in range(7):
        for methods in METHODS:
            runs[methods].append(json.loads(output_of([str(bench(HOST) / "registration"), str(methods)])))
    return {str(methods): {key: statistics.median(one[key] for one in ones) for key in ones[0]}
            for methods, ones in runs.items()}


def measure() -> Row:
    results: Row = {"nanoseconds": {str(case): timed(case) for case in SINGLE_THREADED + CHURN},
                    "registration": registration()}
    few_methods = [case for case in SINGLE_THREADED if case.methods == METHODS[0]]
    results["system calls"] = {str(case): dict(system_calls(case, library) for library in unwinders(HOST))
                               for case in few_methods
                               if case.depth == HEADLINES[0].depth and case.mode != "flushed"}
    return results


def count_instructions() -> Row:
    """Counts instructions for each case. Only jitunwind has a registry, so only it is run with more methods."""
    if HOST == "aarch64":  # time is measured there instead
        return {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = {str(case): [pool.submit(counted, case, library)
                              for library in unwinders("aarch64", case.methods > METHODS[0])]
                  for case in SINGLE_THREADED if case.mode != "flushed"}
    return {case: dict(one.result() for one in row) for case, row in counts.items()}
