"""Measures what unregistered code can cost: the longest single walk, and LuaJIT's run time under a profiler."""

from __future__ import annotations

import json
import re
import statistics
import tempfile
from typing import Any

from .places import BUILD, HOST, ROOT, Crash, bench, command, output_of, target, timed

HOSTILE = {"plain": "100 long unregistered methods", "branches": "the same, full of branches",
           "rare": "the same, full of instructions that only capstone knows",
           "jumps": "the same, full of jumps to other pages",
           "deep": "2,000 new C frames", "fiber": "2,000 new C frames on a fiber"}
OUR_WALKERS = ["jitunwind", "jitunwind_walk", "patched_step"]
PROCESSES = 5
LUA_ROUNDS = 21


def longest(code: str, unwinder: str) -> tuple[str, dict[str, float]]:
    """Returns the unwinder's name and its longest walk in several fresh processes, in microseconds of CPU time."""
    program = [str(bench(HOST) / "longest"), code, str(bench(HOST) / f"unwinders/{unwinder}.so")]
    runs = [json.loads(output_of(command(HOST, program, {}))) for _ in range(PROCESSES)]
    return runs[0]["name"], {"microseconds": max(run["longest"] for run in runs) / 1000}


def lua_seconds(libunwind: str | None) -> tuple[float, int] | None:
    """Returns the script's CPU time and the number of samples, or None if it crashed.

    The script runs under gperftools unless libunwind is None.
    """
    with tempfile.NamedTemporaryFile() as profile:
        settings = {} if libunwind is None else {
            "LD_PRELOAD": "libprofiler.so.0", "LD_LIBRARY_PATH": libunwind, "CPUPROFILE": profile.name,
            "CPUPROFILE_FREQUENCY": "250", "TCMALLOC_STACKTRACE_METHOD": "libunwind"}
        try:
            output, _ = timed(["luajit", str(ROOT / "bench/speed/work.lua")], settings)
        except Crash:
            return None
    samples = re.search(r"interrupts/evictions/bytes = (\d+)", output)
    if libunwind is not None and not samples:
        raise RuntimeError(f"gperftools took no profile:\n{output}")
    return float(re.findall(r"^[\d.]+$", output, re.MULTILINE)[0]), int(samples[1]) if samples else 0


def luajit() -> dict[str, dict[str, float]]:
    """Times LuaJIT in each configuration, and compares it with the run that has no profiler in the same round."""
    libraries = {"no profiler": None, "Debian's libunwind": "",
                 "the drop-in": str(BUILD / target(HOST) / "lib/jitunwind")}
    rounds = [{name: lua_seconds(path) for name, path in libraries.items()} for _ in range(LUA_ROUNDS)]
    results = {}
    for name in libraries:
        pairs = [(run, alone) for one in rounds if (run := one[name]) and (alone := one["no profiler"])]
        results[name] = {"seconds": statistics.median(run[0] for run, _ in pairs),
                         "samples": statistics.median(run[1] for run, _ in pairs),
                         "ratio": statistics.median(run[0] / alone[0] for run, alone in pairs),
                         "crashes": sum(one[name] is None for one in rounds)}
    return results


def measure() -> dict[str, Any]:
    return {"longest": {title: dict(longest(code, unwinder) for unwinder in OUR_WALKERS)
                        for code, title in HOSTILE.items()},
            "luajit": luajit()}
