"""Measures what unregistered code can cost: the longest single walk, and LuaJIT's run time under a profiler."""

from __future__ import annotations

import json
import re
import statistics
import tempfile
from typing import Any

from .places import BUILD, HOST, ROOT, bench, command, output_of, target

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


def lua_seconds(libunwind: str | None) -> tuple[float, int]:
    """Returns the script's CPU time and the number of samples. It runs under gperftools unless libunwind is None."""
    with tempfile.NamedTemporaryFile() as profile:
        settings = {} if libunwind is None else {
            "LD_PRELOAD": "libprofiler.so.0", "LD_LIBRARY_PATH": libunwind, "CPUPROFILE": profile.name,
            "CPUPROFILE_FREQUENCY": "250", "TCMALLOC_STACKTRACE_METHOD": "libunwind"}
        output = output_of(["env", *(f"{name}={value}" for name, value in settings.items()), "luajit",
                            str(ROOT / "bench/speed/work.lua")])
    samples = re.search(r"interrupts/evictions/bytes = (\d+)", output)
    if libunwind is not None and not samples:
        raise RuntimeError(f"gperftools took no profile:\n{output}")
    return float(re.findall(r"^[\d.]+$", output, re.MULTILINE)[0]), int(samples[1]) if samples else 0


def luajit() -> dict[str, dict[str, float]]:
    """Times LuaJIT in each configuration, and compares it with Debian's libunwind in the same round."""
    libraries = {"no profiler": None, "Debian's libunwind": "",
                 "the drop-in": str(BUILD / target(HOST) / "lib/jitunwind")}
    rounds = [{name: lua_seconds(path) for name, path in libraries.items()} for _ in range(LUA_ROUNDS)]
    return {name: {"seconds": statistics.median(one[name][0] for one in rounds),
                   "samples": statistics.median(one[name][1] for one in rounds),
                   "ratio": statistics.median(one[name][0] / one["Debian's libunwind"][0] for one in rounds)}
            for name in libraries}


def measure() -> dict[str, Any]:
    return {"longest": {title: dict(longest(code, unwinder) for unwinder in OUR_WALKERS)
                        for code, title in HOSTILE.items()},
            "luajit": luajit()}
