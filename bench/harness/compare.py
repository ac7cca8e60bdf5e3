"""Reports what changed between two saved results."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .places import Refusal
from .report import NAMES, figure, percent, table
from .steps import VERDICTS


def load(path: Path) -> dict[str, Any]:
    try:
        results = json.loads(path.read_bytes())
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise Refusal(f"{path} is not JSON: {error}") from error
    if not isinstance(results, dict) or "measured with" not in results:
        raise Refusal(f"{path} was written neither by `bench/run accuracy --json` nor by `make bench`.")
    return results


def verdicts(results: dict[str, Any]) -> dict[tuple[str, str, str], dict[str, int]]:
    return {(NAMES[arch], workload, name): counts for arch, one in results.get("accuracy", {}).items()
            for workload, contestants in one["workloads"].items() for name, counts in contestants.items()}


def change(old: str, new: str) -> str:
    return old if old == new else f"{old} -> {new}"


def accuracy_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    before, after = verdicts(old), verdicts(new)
    both = [key for key in before if key in after]
    rows = [[", ".join(key), change(*(f"{sum(one[key].values()):,}" for one in (before, after))),
             *(change(percent(before[key], verdict), percent(after[key], verdict)) for verdict in VERDICTS.values())]
            for key in both]
    changed = [row for row in rows if any("->" in cell for cell in row[2:])]
    parts = [table("Accuracy that changed", ["Result", "Steps", *VERDICTS.values()], changed)] * bool(changed)
    return [*parts, f"Of {len(both)} accuracy results that both runs have, {len(changed)} changed. "
                    f"{len(before) - len(both)} are only in the old run, "
                    f"and {len(after) - len(both)} only in the new.\n"]


def speed_changes(title: str, old: dict[str, Any], new: dict[str, Any], key: str) -> list[str]:
    rows = [[f"{case}: {name}", *(figure(one[case][name], key) for one in (old, new))]
            for case in old if case in new for name in old[case] if name in new[case]]
    return [table(title, ["Case", "Old", "New"], rows)] * bool(rows)


def markdown(old_path: Path, new_path: Path) -> str:
    old, new = load(old_path), load(new_path)
    facts = [[name, *(one["measured with"].get(name, "") for one in (old, new))]
             for name in old["measured with"] | new["measured with"]]
    times = [one.get("speed", {}).get("nanoseconds", {}) for one in (old, new)]
    return "\n".join([table("Measured with", ["", "Old", "New"], facts), *accuracy_changes(old, new),
                      *speed_changes("Times as fast as stock unw_backtrace", times[0], times[1], "lead"),
                      *speed_changes("ARM64 instructions a frame", old.get("instructions", {}),
                                     new.get("instructions", {}), "per_frame")])
