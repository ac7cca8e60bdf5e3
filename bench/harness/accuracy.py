"""Stepping through the workloads, and adding up the verdicts."""

from __future__ import annotations

import json
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from .places import BUILD, HOST, OURS, agent_settings, app, bench, command, output_of, unwinders
from .steps import read_steps

ANALYSIS_ALONE = "jitunwind, capstone alone"
STEPS_IN_A_THROW = 60000
VERDICTS = {"r": "right", "i": "incomplete", "w": "wrong", "c": "crashed"}


@dataclass(frozen=True)
class Workload:
    app: str  # "native", "libc", "jit", "corrupt", "throw", or a .NET program
    version: int = 0
    tiers: str = ""
    analysis_alone: bool = False

    def __str__(self) -> str:
        parts = [self.app, self.version, self.tiers, self.analysis_alone and "analysis"]
        return "-".join(str(part) for part in parts if part)


# How many times a scenario runs before it is stepped, and the runtime's settings.
TIERS = {
    "first": (3, {"DOTNET_TC_CallCountingDelayMs": "0", "DOTNET_OSR_HitLimit": "1",
                  "DOTNET_TC_OnStackReplacement_InitialCounter": "2"}),
    "hot": (106, {"DOTNET_TC_CallCountingDelayMs": "0"}),
    "off": (3, {"DOTNET_TieredCompilation": "0"}),
}
TIERS["signed"] = (3, {**TIERS["first"][1], "DOTNET_JitPacEnabled": "1"})  # return addresses, from .NET 11
MANAGED = [("stepped", "first"), ("stepped", "hot"), ("composite", "off")]
FULL = [Workload("native"), Workload("libc"), Workload("jit"),
        *(Workload(app, version, tiers) for version in (8, 10) for app, tiers in MANAGED),
        *(Workload(app, version, tiers, True) for version, (app, tiers) in zip((10, 8, 10), MANAGED))]
ON_MUSL = [Workload("native"), Workload("libc"), Workload("jit"), Workload("stepped", 10, "first")]


@dataclass
class Tally:
    """One contestant's verdicts: in all, and under each position, kind and source of rule."""

    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    faults: Counter[str] = field(default_factory=Counter)


@dataclass
class Results:
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    places: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    ambiguous: Counter[str] = field(default_factory=Counter)
    traces: Counter[str] = field(default_factory=Counter)

    def to_json(self) -> dict[str, Any]:
        return {"unwinders": {name: {**tally.counts, "faults": dict(tally.faults.most_common(40))}
                              for name, tally in self.tallies.items()},
                "distinct": {name: len(places) for name, places in sorted(self.places.items())},
                "ambiguous": dict(sorted(self.ambiguous.items())), "traces": self.traces}


def step_through(arch: str, workload: Workload, most_steps: int, only_ours: bool = False) -> str:
    """Leaves the records in the workload's folder, and returns what it printed."""
    folder = BUILD / f"bench/{arch}-{workload}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    settings = {"BENCH_UNWINDERS": ":".join(unwinders(arch, only_ours or workload.analysis_alone)),
                "BENCH_STEPS": str(most_steps), "BENCH_RECORDS": str(folder / "records")}
    program = [str(bench(arch) / "native")]
    if workload.app == "native":
        program += sorted(map(str, bench(arch).glob("shapes/*.so")))
    elif workload.app == "libc":
        program += ["--libc", str(bench(arch) / "shapes/gcc-frameless-bare.so")]
    elif workload.app == "throw":
        program.append(str(bench(arch) / "throws.so"))
    elif workload.app in ("corrupt", "jit"):
        program.append(f"--{workload.app}")
    else:
        warm_ups, tiers = TIERS[workload.tiers]
        program = [str(app(workload.app, arch, workload.version) / "stepped"), str(warm_ups)]
        settings |= {**agent_settings(arch, bench(arch)), "JITUNWIND_PROFILES": "none", "DOTNET_GCgen0size": "4000000",
                     "JITUNWIND_RULES": "analysis" if workload.analysis_alone else "runtime",
                     "DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": str(folder), **tiers}
    # One emulated core steps faster than two. "max" has pointer authentication and BTI.
    is_signed = workload.app == "native" or workload.tiers == "signed"
    machine = ["env", "QEMU_CORES=1", *["QEMU_CPU=max,pauth-impdef=on"] * is_signed]
    output = output_of(machine + command(arch, program, settings, "--system"))
    (folder / "output").write_text(output)
    return output


def add_results(results: Results, arch: str, workload: Workload) -> None:
    folder = BUILD / f"bench/{arch}-{workload}"
    perf_map = "".join(path.read_text(errors="replace") for path in folder.glob("perf-*.map"))
    names, steps, code = read_steps(folder / "records", perf_map)
    if workload.analysis_alone:
        names = [ANALYSIS_ALONE]
    for step in steps:
        place = f"{workload.version or 'C'}:{step.place}"
        if step.is_ambiguous:
            results.ambiguous[place] += 1
            continue
        groups = ["all", f"position: {step.position}", f"kind: {step.kind}"]
        if arch.startswith("aarch64") and step.frame_type:
            groups.append(f"prologue of frame type {step.frame_type}")
        for name, letter in zip(names, step.verdicts):
            is_ours = name in (OURS, ANALYSIS_ALONE)
            for group in groups + [f"source: {step.source}"] * is_ours if letter in VERDICTS else []:
                results.tallies[name].counts[group][VERDICTS[letter]] += 1
            if name == names[0] and letter != "r":
                culprit = code.describe(step.culprit, 1)[1]
                results.tallies[name].faults[f"{VERDICTS[letter]} after {workload}:{culprit}"] += 1
        for group in groups if not workload.analysis_alone else []:
            results.places[group].add(place)
    for line in (folder / "output").read_text().splitlines():
        if line.startswith("trace "):
            results.traces["right" if line.startswith("trace right") else f"{workload}: {line}"] += 1


def throw(arch: str) -> dict[str, Any]:
    """A whole C++ throw, which overwrites the stack's saved registers twice on its way."""
    results = Results()
    step_through(arch, Workload("throw"), STEPS_IN_A_THROW, only_ours=True)
    add_results(results, arch, Workload("throw"))
    tally = results.tallies[OURS]
    return {"verdicts": tally.counts["all"], "faults": dict(tally.faults), "ambiguous": dict(results.ambiguous)}


def differential(version: int, stride: int = 1) -> dict[str, Any]:
    """capstone against .xdata over ARM64's System.Private.CoreLib."""
    image = BUILD / f"apps/stepped-aarch64-{version}/System.Private.CoreLib.dll"
    *differences, summary = output_of([str(bench(HOST) / "differential"), str(image), str(stride)]).splitlines()
    return {**json.loads(summary), "examples": differences[:40]}
