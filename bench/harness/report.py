"""The results as Markdown tables."""

from __future__ import annotations

from typing import Any

from .accuracy import ANALYSIS_ALONE
from .chart import share_right
from .places import OURS
from .speed import CODE, HEADLINES

NAMES = {"aarch64": "ARM64", "x86_64": "x86-64", "aarch64-musl": "ARM64 musl", "x86_64-musl": "x86-64 musl"}


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    cells = [header, *rows]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return f"### {title}\n\n" * bool(title) + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def percent(counts: dict[str, int], verdict: str) -> str:
    """Never rounded to 0 or 100."""
    part, whole = counts.get(verdict, 0), sum(counts.values())
    if part in (0, whole):
        return "100%" if part else "0"
    return f"{min(max(100 * part / whole, 0.001), 99.999):.3f}%"


def triple(counts: dict[str, int]) -> str:
    return " / ".join(f"{counts.get(verdict, 0):,}" for verdict in ("right", "incomplete", "wrong"))


def listing(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items()) or "none"


def accuracy_tables(arch: str, results: dict[str, Any]) -> list[str]:
    contestants = results["unwinders"]
    verdicts = ["right", "incomplete", "wrong", "crashed"]
    overall = [[name, f"{sum(groups['all'].values()):,}", *(percent(groups["all"], one) for one in verdicts)]
               for name, groups in contestants.items()]
    peers = [name for name in contestants if name.startswith(("frame", "hybrid", "stock unw_step"))]
    groups = [[group, f"{results['distinct'][group]:,}" if group in results["distinct"] else "",
               *(triple(contestants.get(name, {}).get(group, {})) for name in (OURS, ANALYSIS_ALONE)),
               *(percent(contestants[name][group], "right") if group in contestants[name] else ""
                 for name in peers)]
              for group in sorted(contestants[OURS]) if group != "faults"]
    detail = table(f"{NAMES[arch]} in detail: right / incomplete / wrong, and the peers' share right",
                   ["Instructions", "Distinct", OURS, "capstone alone", *peers], groups)
    return [table(f"Accuracy on {NAMES[arch]}", ["Unwinder", "Instructions", *verdicts], overall),
            *[detail] * (ANALYSIS_ALONE in contestants),
            f"Ambiguous, and left out: {', '.join(results['ambiguous']) or 'none'}.\n",
            f"Against the runtime's own stack trace: {listing(results['traces'])}.\n",
            *([f"Through a whole C++ throw: {listing(results['throw']['verdicts'])}. Ambiguous: "
               f"{', '.join(results['throw']['ambiguous'])}.\n"] if results.get("throw") else [])]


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
            table("LuaJIT under gperftools at 250 Hz", ["Unwinder", "CPU seconds", "Against Debian's", "Samples"],
                  [[name, f"{one['seconds']:.2f}", f"{one['ratio']:.3f}", f"{one['samples']:.0f}"]
                   for name, one in results["luajit"].items()])]


def headline_speeds(cases: dict[str, Any], names: list[str]) -> str:
    shown = [case for case in HEADLINES if str(case) in cases]
    return table("", ["Unwinder", *(f"{CODE[case.code].split()[0]}, {case.mode}" for case in shown)],
                 [[name, *(figure(cases[str(case)][name], "per_frame") for case in shown)] for name in names])


def headline(results: dict[str, Any]) -> str:
    """jitunwind is the call that the agent makes."""
    contestants = results["accuracy"]["aarch64"]["unwinders"]
    names = sorted((name for name in contestants if name == OURS or not name.startswith((OURS, "patched"))),
                   key=lambda name: -share_right(contestants[name]["all"]))
    parts = ["Stacks at every instruction, on ARM64:\n",
             table("", ["Unwinder", "Right", "Wrong"],
                   [[name, *(percent(contestants[name]["all"], verdict) for verdict in ("right", "wrong"))]
                    for name in names]),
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
    return "\n".join(parts)
