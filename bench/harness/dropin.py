"""Compares the drop-in with Debian's libunwind under unchanged programs and tools, on this machine's architecture."""

from __future__ import annotations

import re
import shutil
import statistics
import struct
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .places import BUILD, HOST, ROOT, Crash, bench, output_of, target, timed

ROUNDS = 7
SOURCES = ROOT / "bench/dropin"
LIBRARIES = {"stock": "", "ours": str(BUILD / target(HOST) / "lib/jitunwind")}


class Run(NamedTuple):
    stacks: int
    complete: int
    microseconds: float  # of CPU time for each stack


def program(name: str) -> str:
    return str(bench(HOST) / "dropin" / name)


def ranges_named(listing: str, pattern: str) -> list[range]:
    """Returns the matching entries of a perf map, or of nm's list of symbols with their sizes."""
    return [range(int(start, 16), int(start, 16) + int(size, 16) + 1)
            for start, size in re.findall(rf"^(\w+) (\w+) .*(?:{pattern})", listing, re.MULTILINE)]


def go_roots(_: str) -> list[range]:
    return ranges_named(output_of(["nm", "-S", program("go-work")]), r"runtime\.(?:goexit|mstart|rt0_go)\b")


def erlang_roots(output: str) -> list[range]:
    """The program prints its process id first. Erlang's files for perf are removed here."""
    pid = output.split()[0]
    path = Path(f"/tmp/perf-{pid}.map")
    roots = ranges_named(path.read_text(), "normal_exit|process_main")
    path.unlink()
    Path(f"/tmp/jit-{pid}.dump").unlink(missing_ok=True)
    return roots


def sampled(arguments: list[str], libraries: str, directory: Path, settings: dict[str, str] | None = None,
            roots: Callable[[str], list[range]] = lambda _: []) -> Run:
    """A stack is complete if it ends where a thread starts, or in one of the runtime's own roots."""
    samples = directory / "samples"
    output, _ = timed(arguments, {"LD_LIBRARY_PATH": libraries, "LD_PRELOAD": program("sampler.so"),
                                  "SAMPLES": str(samples), **(settings or {})}, directory)
    records = list(struct.iter_unpack("4Q", samples.read_bytes()))
    known = roots(output)
    return Run(len(records), sum(is_root or any(last in root for root in known) for _, _, last, is_root in records),
               statistics.mean(record[0] for record in records) / 1000)


def client(way: str, count: int, libraries: str, directory: Path) -> Run:
    output, microseconds = timed([program("clients"), way, str(count)], {"LD_LIBRARY_PATH": libraries}, directory)
    return Run(count, int(output), microseconds / count)


def heaptrack(arguments: list[str], libraries: str, directory: Path) -> Run:
    """A stack is complete if heaptrack's own report has it start in the C library's start-up code."""
    _, microseconds = timed(["heaptrack", "--output", "heap", *arguments], {"LD_LIBRARY_PATH": libraries}, directory)
    timed(["heaptrack_print", "--flamegraph-cost-type=allocations", "--print-flamegraph=stacks",
           str(next(directory.glob("heap.*")))], {}, directory)
    stacks = [line.rsplit(" ", 1) for line in (directory / "stacks").read_text().splitlines()]
    is_rooted = re.compile(r"(.*;)?(main|__libc_start_\w*main)\b")
    total = sum(int(count) for _, count in stacks)
    return Run(total, sum(int(count) for stack, count in stacks if is_rooted.match(stack)), microseconds / total)


def strace(libraries: str, directory: Path) -> Run:
    _, microseconds = timed(["strace", "-k", "-o", "calls", "-E", "LD_LIBRARY_PATH", "-e", "trace=newfstatat,statx",
                             "ls", "-l", "/usr/bin"], {"LD_LIBRARY_PATH": libraries}, directory)
    stacks = re.findall(r"(?:^ > .*\n)+", (directory / "calls").read_text(), re.MULTILINE)
    return Run(len(stacks), sum("__libc_start_main" in stack for stack in stacks), microseconds / len(stacks))


def workloads() -> dict[str, Callable[[str, Path], Run]]:
    erlang = ["erl", "+JPperf", "true", "-noshell", "-pa", program(""), "-eval",
              'io:format("~s~n", [os:getpid()]), work:main().']
    return {
        "OpenJDK 17, `-XX:+PreserveFramePointer`": partial(sampled, ["java", "-XX:+PreserveFramePointer", "-cp",
                                                                     program(""), "Work"]),
        "Go": partial(sampled, [program("go-work")], roots=go_roots),
        "Erlang/OTP 25, `+JPperf true`": partial(sampled, erlang, roots=erlang_roots),
        "The same, with `JITUNWIND_PERF_MAP`": partial(sampled, erlang, roots=erlang_roots,
                                                       settings={"JITUNWIND_PERF_MAP": "/tmp/perf-%p.map"}),
        "LuaJIT": partial(sampled, ["luajit", "-e", f"for i = 1, 3 do dofile('{ROOT}/bench/speed/work.lua') end"]),
        "A parked fiber, from its context": partial(client, "contexts", 20000),
        "A parked fiber, from its stack": partial(client, "visits", 200000),
        "Exceptions through `unw_resume`": partial(client, "throw", 10000),
        "heaptrack, a JIT with frame pointers": partial(heaptrack, [program("clients"), "allocate", "1000000"]),
        "heaptrack, LuaJIT": partial(heaptrack, [str(shutil.which("luajit")), str(SOURCES / "allocate.lua")]),
        "`strace -k ls -l`": strace,
    }


def run_once(workload: Callable[[str, Path], Run], libraries: str) -> Run | None:
    with tempfile.TemporaryDirectory() as directory:
        try:
            return workload(libraries, Path(directory))
        except Crash:
            return None


def summarise(attempts: list[Run | None]) -> dict[str, float]:
    runs = [run for run in attempts if run]
    stacks = sum(run.stacks for run in runs)
    return {"crashes": len(attempts) - len(runs), "stacks": stacks,
            "complete": sum(run.complete for run in runs) / (stacks or 1),
            "microseconds": statistics.median(run.microseconds for run in runs) if runs else 0}


def compare(workload: Callable[[str, Path], Run], rounds: int = ROUNDS) -> dict[str, dict[str, float]]:
    """The libraries take turns, so that a change in the machine's speed affects both."""
    attempts = [{name: run_once(workload, path) for name, path in LIBRARIES.items()} for _ in range(rounds)]
    return {name: summarise([one[name] for one in attempts]) for name in LIBRARIES}


def measure() -> dict[str, Any]:
    return {title: compare(workload) for title, workload in workloads().items()}


def markdown(results: dict[str, Any]) -> str:
    def share(one: dict[str, float]) -> str:
        crashes = f", and {one['crashes']} of {ROUNDS} runs crashed" if one["crashes"] else ""
        return f"{one['complete']:.1%}{crashes}"

    lines = ["| Program | Complete, stock | Complete, ours | Stock, µs | Ours, µs | Time, ours to stock |",
             "|---|--:|--:|--:|--:|--:|"]
    for title, row in results.items():
        stock, ours = row["stock"]["microseconds"], row["ours"]["microseconds"]
        lines.append(f"| {title} | {share(row['stock'])} | {share(row['ours'])} | {stock:.3g} | {ours:.3g} | "
                     + (f"{ours / stock:.2f} |" if stock else "|"))
    return "\n".join(lines) + "\n"
