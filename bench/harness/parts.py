"""Runs the parts of `make bench`. Each one replaces its own section of build/bench/results.json."""

from __future__ import annotations

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import accuracy, bounds, chart, dropin, overhead, provenance, publish, report, speed, workloads
from .places import ARCHITECTURES, BUILD, HOST, contestants

MISSES_KEPT = 20
STRIDE = 5  # asking every contestant at each of seven million instructions would take an hour


def measure_accuracy() -> dict[str, Any]:
    return {arch: accuracy.measure(accuracy.Plan(arch, contestants(arch), misses=MISSES_KEPT, stride=STRIDE),
                                   workloads.every(arch))
            for arch in [*ARCHITECTURES, *(f"{arch}-musl" for arch in ARCHITECTURES)]}


def measure_differential() -> dict[str, Any]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(["8", "10"], pool.map(accuracy.differential, [8, 10])))


PARTS = {"speed": speed.measure, "instructions": speed.count_instructions, "bounds": bounds.measure,
         "differential": measure_differential, "accuracy": measure_accuracy, "overhead": overhead.measure,
         "dropin": dropin.measure}


def run(chosen: list[str]) -> None:
    path = BUILD / "bench/results.json"
    path.parent.mkdir(exist_ok=True)
    results = json.loads(path.read_text()) if path.exists() else {}
    results["machine"] = report.NAMES[HOST]
    facts = provenance.describe(ARCHITECTURES)
    for name, measure in PARTS.items():
        if name in chosen or "all" in chosen:
            print(f"Measuring {name}", file=sys.stderr)
            results[name] = measure()
            results["measured with"] = facts
            results.setdefault("commits", {})[name] = facts["commit"]
            path.write_text(json.dumps(results, indent=1) + "\n")
    print(report.markdown(results))
    if "overhead" in results:
        print(overhead.markdown(results["overhead"]))
    if "dropin" in results:
        print(dropin.markdown(results["dropin"]))
    if "accuracy" in results and "speed" in results:
        path.with_name("chart.svg").write_text(chart.svg(results))
    if "publish" in chosen:
        publish.publish(results)
    print(f"The JSON and the chart are in {os.path.relpath(path.parent)}.", file=sys.stderr)
