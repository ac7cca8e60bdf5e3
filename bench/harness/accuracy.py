"""Single-steps workloads, and adds up the verdicts."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from . import misses
from .launch import PROGRAM, Workload
from .places import BUILD, HOST, OURS, TIMEOUT, Refusal, bench, command, machine, output_of, unwinder
from .steps import SOURCES, VERDICTS, Code, Step, read_steps, sort_managed_steps

ANALYSIS_ALONE = "jitunwind, capstone alone"
Counts = dict[str, dict[str, Counter[str]]]  # by contestant, and then by a group of steps


@dataclass(frozen=True)
class Plan:
    arch: str
    contestants: list[str]
    steps: int = 0  # for each scenario, in place of the workload's own limit
    misses: int = 0
    stride: int = 1  # every contestant but the first is asked once in this many steps


@dataclass
class Outcome:
    """The results of one workload."""

    counts: Counts = field(default_factory=lambda: defaultdict(lambda: defaultdict(Counter)))
    places: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    misses: list[misses.Miss] = field(default_factory=list)
    traces: Counter[str] = field(default_factory=Counter)
    note: str = ""


def run_program(plan: Plan, workload: Workload, folder: Path) -> tuple[int, str]:
    launch = workload.launch(plan.arch, folder)
    names = [OURS] if workload.group == "analysis" else plan.contestants
    settings = {"BENCH_UNWINDERS": ":".join(str(unwinder(plan.arch, name)) for name in names),
                "BENCH_STEPS": str(plan.steps or workload.steps), "BENCH_STRIDE": str(plan.stride),
                "BENCH_FOLDER": str(folder), **launch.settings}
    result = subprocess.run(command(plan.arch, launch.program, settings), env={"QEMU_CPU": launch.cpu, **os.environ},
                            stdin=None if workload.suite == PROGRAM else subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, timeout=TIMEOUT, check=False)
    (folder / "output").write_bytes(result.stdout)
    return result.returncode, result.stdout.decode(errors="replace")


def groups_of(arch: str, step: Step) -> tuple[str, ...]:
    if not step.kind:
        return ("all",)
    has_frame_type = machine(arch) == "aarch64" and step.frame_type
    return ("all", f"position: {step.position}", f"kind: {step.kind}", f"source: {SOURCES[step.source]}",
            *([f"prologue of frame type {step.frame_type}"] if has_frame_type else []))


def add_up(plan: Plan, workload: Workload, folder: Path) -> Outcome:
    log = (folder / "log").read_text(errors="replace").splitlines()
    names = [line.split(" ", 1)[1] for line in log if line.startswith("unwinder ")]
    names = [ANALYSIS_ALONE] if workload.group == "analysis" else names
    code = Code([line for line in log if re.match(r"[\da-f]+-", line)],
                "".join(path.read_text(errors="replace") for path in folder.glob("perf-*.map")))
    steps = read_steps(folder)
    if workload.group in ("dotnet", "analysis"):
        sort_managed_steps(steps, code)
    outcome = Outcome()
    for (groups, verdicts), count in Counter((groups_of(plan.arch, step), step.verdicts) for step in steps).items():
        for name, letter in zip(names, verdicts):
            for group in groups if letter in VERDICTS else ():
                outcome.counts[name][group][VERDICTS[letter]] += count
    for step in {step.pc: step for step in steps}.values():
        for group in groups_of(plan.arch, step):
            outcome.places[group].add(code.describe(step.pc, 0)[1])
    lines = [line.split(" ", 1)[1] for line in log if line.startswith("miss ")]
    outcome.misses = [{"workload": workload.name, **miss}
                      for miss in misses.read(plan.arch, lines, steps, names, code, plan.misses)]
    return outcome


def step_through(plan: Plan, workload: Workload) -> Outcome:
    name = workload.group if workload.suite == PROGRAM else workload.name
    folder = BUILD / f"bench/{plan.arch}-{name}"
    folder.parent.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:  # two runs of one workload take turns
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        status, output = run_program(plan, workload, folder)
        outcome = add_up(plan, workload, folder) if (folder / "log").exists() else Outcome()
    ending = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
    if not outcome.counts:
        raise Refusal(f"nothing was stepped: {workload.name} {ending} before it came to main. A program must start "
                      f"through its C library, and find every library that it needs. It printed:\n{output[-2000:]}")
    if status != 0 and workload.suite != PROGRAM:
        raise Refusal(f"{workload.name} {ending} on {plan.arch}. It printed:\n{output[-2000:]}")
    outcome.note = f"{workload.name} {ending}." if status else ""
    for line in re.findall("^trace .*", output, re.M) if workload.suite != PROGRAM else []:
        outcome.traces["right" if line.startswith("trace right") else f"{workload.name}: {line}"] += 1
    return outcome


def step_separately(plan: Plan, workload: Workload) -> Outcome:
    """Gives each contestant a process of its own, because one of them has brought down the shared one."""
    outcome = step_through(replace(plan, contestants=plan.contestants[:1]), workload)
    outcome.note = f"The contestants crashed {workload.name} on {plan.arch} together, so each ran it separately."
    for name in plan.contestants[1:]:
        try:
            alone = step_through(replace(plan, contestants=[name]), workload)
        except Refusal:
            outcome.note += f" {name} crashed it alone too, and has no verdicts for it."
            continue
        outcome.counts.update(alone.counts)
        outcome.misses += alone.misses
    return outcome


def measure(plan: Plan, workloads: list[Workload]) -> dict[str, Any]:
    """Runs the workloads on one target, and returns that target's part of the results."""
    def run(workload: Workload) -> Outcome:
        print(f"Stepping through {workload.name} on {plan.arch}", file=sys.stderr)
        try:
            return step_through(plan, workload)
        except Refusal:
            if len(plan.contestants) == 1 or workload.suite == PROGRAM:
                raise
            return step_separately(plan, workload)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(zip(workloads, pool.map(run, workloads)))
    total = Outcome()
    for workload, outcome in outcomes:
        for name, groups in outcome.counts.items():
            for group, counts in groups.items():
                total.counts[name][workload.suite if group == "all" else group].update(counts)
        for group, places in outcome.places.items() if workload.group != "analysis" else ():
            total.places[workload.suite if group == "all" else group] |= places
        total.traces.update(outcome.traces)
    # List wrong stacks before incomplete ones, and alternate between the workloads.
    found = [miss for _, miss in sorted((pair for _, one in outcomes for pair in enumerate(one.misses)),
                                        key=lambda pair: (pair[1]["verdict"] == "incomplete", pair[0]))]
    return {"unwinders": total.counts, "distinct": {group: len(places) for group, places in total.places.items()},
            "workloads": {workload.name: {name: groups["all"] for name, groups in outcome.counts.items()}
                          for workload, outcome in outcomes},
            "traces": total.traces, "notes": [outcome.note for _, outcome in outcomes if outcome.note],
            "misses": [miss for name in total.counts
                       for miss in [one for one in found if one["unwinder"] == name][:plan.misses]]}


def differential(version: int, stride: int = 1) -> dict[str, Any]:
    """Compares the rules from code analysis with those from .xdata, over ARM64's System.Private.CoreLib."""
    image = BUILD / f"apps/stepped-aarch64-{version}/System.Private.CoreLib.dll"
    *differences, summary = output_of([str(bench(HOST) / "differential"), str(image), str(stride)]).splitlines()
    return {**json.loads(summary), "examples": differences[:40]}
