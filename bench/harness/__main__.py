"""Compares unwinders. Each part that is run replaces its share of build/bench/results.json."""

from __future__ import annotations

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import accuracy, bounds, chart, overhead, publish, report, speed
from .places import ARCHITECTURES, BUILD, HOST

# For each scenario. An emulated step takes milliseconds; the native scenarios all end sooner.
MOST_STEPS = 15000
MOST_EMULATED_STEPS = 2000


def measure_accuracy() -> dict[str, Any]:
    def run(job: tuple[str, accuracy.Workload]) -> None:
        arch, workload = job
        print(f"Stepping through {workload} on {arch}", file=sys.stderr)
        is_slow = not arch.startswith(HOST) and workload.version > 0
        accuracy.step_through(arch, workload, MOST_EMULATED_STEPS if is_slow else MOST_STEPS)

    jobs = [(arch, workload) for arch in ARCHITECTURES for workload in accuracy.FULL]
    jobs += [(f"{arch}-musl", workload) for arch in ARCHITECTURES for workload in accuracy.ON_MUSL]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, jobs))
        throws = dict(zip(ARCHITECTURES, pool.map(accuracy.throw, ARCHITECTURES)))
    results = {arch: accuracy.Results() for arch, _ in jobs}
    for arch, workload in jobs:
        accuracy.add_results(results[arch], arch, workload)
    return {arch: {**one.to_json(), "throw": throws.get(arch)} for arch, one in results.items()}


def measure_differential() -> dict[str, Any]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(["8", "10"], pool.map(accuracy.differential, [8, 10])))


PARTS = {"speed": speed.measure, "instructions": speed.count_instructions, "bounds": bounds.measure,
         "differential": measure_differential, "accuracy": measure_accuracy, "overhead": overhead.measure}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench PARTS=", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*PARTS, "all", "publish"], default="all")
    chosen = parser.parse_args().parts
    path = BUILD / "bench/results.json"
    path.parent.mkdir(exist_ok=True)
    results = json.loads(path.read_text()) if path.exists() else {}
    results["machine"] = report.NAMES[HOST]
    for name, measure in PARTS.items():
        if name in chosen or "all" in chosen:
            print(f"Measuring {name}", file=sys.stderr)
            results[name] = measure()
            path.write_text(json.dumps(results, indent=1) + "\n")
    print(report.markdown(results))
    if "overhead" in results:
        print(overhead.markdown(results["overhead"]))
    if "accuracy" in results and "speed" in results:
        path.with_name("chart.svg").write_text(chart.svg(results))
    if "publish" in chosen:
        publish.publish(results)
    print(f"The JSON and the chart are in {os.path.relpath(path.parent)}.", file=sys.stderr)


if __name__ == "__main__":
    main()
