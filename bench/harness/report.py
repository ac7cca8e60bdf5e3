"""Formats the results as Markdown tables."""

from __future__ import annotations

from typing import Any

from .accuracy import ANALYSIS_ALONE
from .chart import share_right
from .launch import JIT, NATIVE, PROGRAM, STRIPPED
from .places import OURS
from .speed import CODE, HEADLINES
from .steps import VERDICTS

SUITES = [NATIVE, STRIPPED, JIT, PROGRAM]
NAMES = {"aarch64": "ARM64", "x86_64": "x86-64", "aarch64-musl": "ARM64 musl", "x86_64-musl": "x86-64 musl"}


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    cells = [header, *rows]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return f"### {title}\n\n" * bool(title) + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def percent(counts: dict[str, int], verdict: str) -> str:
    """Formats a verdict's share. It shows 0 or 100% only if that is exact."""
    part, whole = counts.get(verdict, 0), sum(counts.values())
    if part in (0, whole):
        return "100%" if part else "0"
    return f"{min(max(100 * part / whole, 0.001), 99.999):.3f}%"


def triple(counts: dict[str, int]) -> str:
    return " / ".join(f"{counts.get(verdict, 0):,}" for verdict in ("right", "incomplete", "wrong"))


def listing(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items()) or "none"


def steps_in(counts: dict[str, int]) -> str:
    return f"{sum(counts.values()):,}"


def suite_table(arch: str, suite: str, results: dict[str, Any]) -> str:
    rows = [[name, steps_in(groups[suite]), *(percent(groups[suite], one) for one in VERDICTS.values())]
            for name, groups in results["unwinders"].items() if suite in groups]
    return table(f"{NAMES[arch]}: {suite}, at {results['distinct'].get(suite, 0):,} distinct instructions",
                 ["Unwinder", "Steps", *VERDICTS.values()], rows)


def workloads_table(arch: str, results: dict[str, Any]) -> str:
    """Formats the first contestant's results for each workload."""
    first = next(iter(results["unwinders"]))
    whole = {name: one[first] for name, one in results["workloads"].items() if first in one}
    rows = [[name, triple(counts), triple(whole[f"{name}-stripped"]) if f"{name}-stripped" in whole else ""]
            for name, counts in whole.items() if name.removesuffix("-stripped") not in whole.keys() - {name}]
    return table(f"{NAMES[arch]} by workload: {first}'s right / incomplete / wrong",
                 ["Workload", "As built", "With CFI stripped"], rows)


def managed_table(arch: str, results: dict[str, Any]) -> list[str]:
    contestants = results["unwinders"]
    peers = [name for name in contestants if name.startswith(("frame", "hybrid", "stock unw_step,"))]
    rows = [[group, f"{results['distinct'].get(group, 0):,}",
             *(triple(contestants.get(name, {}).get(group, {})) for name in (OURS, ANALYSIS_ALONE)),
             *(percent(contestants[name][group], "right") if group in contestants[name] else "" for name in peers)]
            for group in sorted(contestants.get(OURS, {})) if group not in SUITES]
    return [table(f"{NAMES[arch]}, .NET in detail: right / incomplete / wrong, and the peers' share right",
                  ["Steps", "Distinct", OURS, "capstone alone", *peers], rows)] * (ANALYSIS_ALONE in contestants)


def accuracy_tables(arch: str, results: dict[str, Any]) -> list[str]:
    suites = [suite for suite in SUITES if any(suite in groups for groups in results["unwinders"].values())]
    return [*(suite_table(arch, suite, results) for suite in suites),
            *[workloads_table(arch, results)] * (len(results["workloads"]) > 1), *managed_table(arch, results),
            *[f"Against the runtime's own stack trace: {listing(results['traces'])}.\n"] * bool(results["traces"]),
            *(f"{note}\n" for note in results["notes"])]


def provenance(results: dict[str, Any]) -> list[str]:
    facts = dict(results.get("measured with", {}))
    if len(set(results.get("commits", {}).values())) > 1:
        facts["commit"] = ", ".join(f"{commit} for {part}" for part, commit in results["commits"].items())
    return ["Measured with " + "; ".join(f"{name}: {value}" for name, value in facts.items()) + ".\n"] * bool(facts)


def figure(cell: dict[str, Any], key: str) -> str:
    if "fault" in cell:
        return str(cell["fault"])
    if cell[key] is None:
        return ""
    return f"{cell[key]:,.0f}" if cell[key] >= 100 or cell[key] == int(cell[key]) else f"{cell[key]:.1f}"


def cases_table(title: str, cases: dict[str, Any], key: str) -> str:
    names = list(next(iter(cases.values())))
    return table(title, ["Case", *names],
                 [[case, *(figure(row[name], key) if name in row else "" for name in names)]
                  for case, row in cases.items()])


def speed_tables(results: dict[str, Any]) -> list[str]:
    churn = {case: row for case, row in results["nanoseconds"].items() if case.startswith("churn")}
    return [cases_table("Nanoseconds a frame", results["nanoseconds"], "per_frame"),
            cases_table("Times as fast as stock unw_backtrace, in the same rounds", results["nanoseconds"], "lead"),
            cases_table("The slowest walk during churn, in nanoseconds", churn, "slowest_walk"),
            cases_table("Times that the walking thread blocked during churn", churn, "waits"),
            cases_table("System calls a walk", results["system calls"], "per_walk"),
            table("Registering a method", ["Methods", "Nanoseconds", "Bytes"],
                  [[f"{int(methods):,}", figure(cost, "nanoseconds"), figure(cost, "bytes")]
                   for methods, cost in results["registration"].items()])]


def bounds_tables(results: dict[str, Any]) -> list[str]:
    return [cases_table("The longest walk through hostile code, in microseconds", results["longest"], "microseconds"),
            table("LuaJIT under gperftools at 250 Hz",
                  ["Unwinder", "CPU seconds", "Against no profiler", "Samples", "Runs that crashed"],
                  [[name, f"{one['seconds']:.2f}", f"{one['ratio']:.3f}", f"{one['samples']:.0f}", f"{one['crashes']}"]
                   for name, one in results["luajit"].items()])]


def headline_speeds(cases: dict[str, Any], names: list[str]) -> str:
    shown = [case for case in HEADLINES if str(case) in cases]
    return table("", ["Unwinder", *(f"{CODE[case.code].split()[0]}, {case.mode}" for case in shown)],
                 [[name, *(figure(cases[str(case)][name], "per_frame") for case in shown)]
                  for name in names if name in cases[str(shown[0])]])


def headline(results: dict[str, Any]) -> str:
    """Formats the README's tables. Of our own contestants, they show only the call that the agent makes."""
    contestants = results["accuracy"]["aarch64"]["unwinders"]
    names = sorted((name for name in contestants if name == OURS or not name.startswith((OURS, "patched"))),
                   key=lambda name: -sum(share_right(contestants[name][suite]) for suite in (NATIVE, JIT)))
    suites = {NATIVE: "With CFI", STRIPPED: "CFI stripped", JIT: "JIT code"}
    parts = ["Stacks at every instruction on ARM64, as the share right / the share wrong, and the steps judged:\n",
             table("", ["Unwinder", *suites.values()],
                   [[name, *(f"{percent(counts, 'right')} / {percent(counts, 'wrong')} of {steps_in(counts)}"
                             for counts in map(contestants[name].get, suites))] for name in names]),
             f"Nanoseconds a frame, on {results['machine']}:\n",
             headline_speeds(results["speed"]["nanoseconds"], names)]
    if results["instructions"]:
        parts += ["Instructions a frame, on ARM64:\n", headline_speeds(results["instructions"], names)]
    return "\n".join(parts)


def markdown(results: dict[str, Any]) -> str:
    parts = [part for arch, one in results.get("accuracy", {}).items() for part in accuracy_tables(arch, one)]
    if "differential" in results:
        keys = ["functions", "instructions", "differences"]
        parts.append(table("capstone against .xdata in System.Private.CoreLib", [".NET", *keys],
                           [[version, *(f"{one[key]:,}" for key in keys)]
                            for version, one in results["differential"].items()]))
    if "speed" in results:
        parts += speed_tables(results["speed"])
    if results.get("instructions"):
        parts.append(cases_table("ARM64 instructions a frame", results["instructions"], "per_frame"))
    if "bounds" in results:
        parts += bounds_tables(results["bounds"])
    return "\n".join(parts + provenance(results))
