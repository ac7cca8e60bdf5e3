"""Time on this machine, instructions on emulated ARM64, and system calls."""

from __future__ import annotations

import json
import re
import statistics
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from .places import BUILD, HOST, bench, command, output_of, unwinders

Row = dict[str, Any]  # by contestant: a number, or why there is none


@dataclass(frozen=True)
class Case:
    code: str
    mode: str
    depth: int
    methods: int = 1000

    def __str__(self) -> str:
        return f"{self.mode}, {CODE[self.code]}, depth {self.depth:,}" + \
            (f", {self.methods:,} methods" if self.code == "jit" else "")

    def walks(self) -> int:
        return {"cold": 1, "churn": 10000}.get(self.mode, max(16, 32000 // self.depth))

    def arguments(self, arch: str, walks: int, rounds: int, libraries: list[str]) -> list[str]:
        code = str(bench(arch) / "links.so") if self.code == "library" else self.code
        return [str(bench(arch) / "walks"), code, self.mode,
                *map(str, (self.depth, self.methods, walks, rounds)), *libraries]


CODE = {"framed": "C with frame pointers", "frameless": "C without", "library": "C loaded by dlopen",
        "jit": "JIT code"}
METHODS = [1000, 100000, 1000000]
HEADLINE = Case("framed", "warm", 32)
SINGLE_THREADED = [
    *(Case("framed", "warm", depth) for depth in (8, 32, 128, 1024)),
    Case("frameless", "warm", 32), Case("library", "warm", 32),
    *(Case("jit", "warm", 32, methods) for methods in METHODS),
    Case("framed", "cold", 32), Case("jit", "cold", 32),
]
CHURN = [Case("jit", "churn", 32, methods) for methods in METHODS]


def by_name(output: str) -> dict[str, list[Row]]:
    rounds = defaultdict(list)
    for line in output.splitlines():
        if line.startswith("{"):
            rounds[json.loads(line)["name"]].append(json.loads(line))
    return rounds


def fault_in(rounds: list[Row]) -> str:
    return next((str(one.get("fault", "fails")) for one in rounds if one.get("wrong") != 0), "")


def timed(case: Case) -> dict[str, Row]:
    """Nanoseconds a frame: the median of rounds in which the contestants take turns."""
    arguments = case.arguments(HOST, case.walks(), 3 if case.mode == "churn" else 11, unwinders(HOST))
    return {name: {"fault": fault_in(rounds)} if fault_in(rounds) else {
        "per_frame": statistics.median(one["nanoseconds"] / one["frames"] for one in rounds),
        "slowest_walk": max(one["slowest"] for one in rounds) if case.mode == "churn" else None,
        "waits": sum(one["waits"] for one in rounds),
    } for name, rounds in by_name(output_of(command(HOST, arguments, {}))).items()}


def counted(case: Case, library: str) -> tuple[str, Row]:
    """Instructions a frame on ARM64: a run of some walks, less a run of none."""
    totals = []
    for walks in (0, 1 if case.mode == "cold" else 100):
        output = output_of(command("aarch64", case.arguments("aarch64", walks, 1, [library]),
                                   {"QEMU_PLUGIN": str(BUILD / "count.so")}))
        totals.append(int(re.findall(r"instructions (\d+)", output)[0]) if "nanoseconds" in output else 0)
    ((name, rounds),) = by_name(output).items()
    fault = fault_in(rounds)
    return name, {"fault": fault} if fault else {"per_frame": (totals[1] - totals[0]) / rounds[0]["frames"]}


def system_calls(case: Case, library: str) -> tuple[str, Row]:
    walks = 1 if case.mode == "cold" else 20
    with tempfile.NamedTemporaryFile("r") as trace:
        program = ["strace", "-f", "-qq", "-e", "signal=none", "-o", trace.name,
                   *case.arguments(HOST, walks, 1, [library])]
        output = output_of(command(HOST, program, {}))
        calls = [line for line in trace if "resumed>" not in line]
    ((name, rounds),) = by_name(output).items()
    if fault_in(rounds):
        return name, {"fault": fault_in(rounds)}
    # The measured pass lies between the last two calls of getrusage. Reading the clock is the harness's.
    *_, first, last = (index for index, line in enumerate(calls) if "getrusage(" in line)
    own = [line for line in calls[first + 1:last] if not re.search(r" (clock_gettime|wait4)\(", line)]
    return name, {"per_walk": len(own) / walks}


def registration() -> Row:
    """The median cost of a method, in fresh processes."""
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
                               for case in few_methods if case.depth == HEADLINE.depth}
    return results


def count_instructions() -> Row:
    """Only ours has a registry, so the others are not counted again with more methods in it."""
    if HOST == "aarch64":  # time is measured there instead
        return {}
    return {str(case): dict(counted(case, library) for library in unwinders("aarch64", case.methods > METHODS[0]))
            for case in SINGLE_THREADED}
