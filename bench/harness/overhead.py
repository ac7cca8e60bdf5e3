"""Measures what the agent costs a service, against a copy with no agent that runs at the same time."""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .service import PEER, Service, start_sink

# The first is a second copy with no agent, which shows the noise.
CONFIGURATIONS = ["", "cpu", "wall", "alloc", "heap", "lock", "exception", "all", PEER]
ROUNDS = {"": 3, "cpu": 3, "all": 3}
WARM_SECONDS, SECONDS, SLICES, STARTS, IDLE_SECONDS = 12, 15, 10, 45, 30
SETTLING_SECONDS = 60  # on one CPU, the runtime has bursts of its own work for this long


def take_turns(services: list[Service], seconds: float) -> list[list[float]]:
    """Sends requests to the services in turn, so that all meet the same conditions. Returns their latencies."""
    latencies: list[list[float]] = [[] for _ in services]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for service, own in zip(services, latencies):
            start = time.perf_counter()
            service.get("/orders")
            own.append(time.perf_counter() - start)
    return latencies


def saturate(service: Service, seconds: float) -> int:
    def client(_: int) -> int:
        count = 0
        with service.connect() as connection:
            while time.perf_counter() < end:
                service.get("/orders", connection)
                count += 1
        return count

    end = time.perf_counter() + seconds
    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(client, range(4)))


def under_load(profiles: str, sink: str, is_first: bool) -> dict[str, float]:
    plain, other = Service("", sink), Service(profiles, sink)
    pair = [plain, other]
    order = 1 if is_first else -1
    take_turns(pair, WARM_SECONDS)
    counts, cpu, own = plain.counts(), [one.cpu() for one in pair], other.agent_cpu()
    latencies = take_turns(pair[::order], SECONDS)[::order]
    used = [one.cpu() - before for one, before in zip(pair, cpu)]
    result = {"cpu": used[1] / used[0] - 1, "direct": (other.agent_cpu() - own) / used[1],
              "megabytes": other.megabytes() - plain.megabytes(), "requests": len(latencies[0]) / SECONDS,
              "busy": used[0] / SECONDS}
    for name, after, before in zip(["bytes", "exceptions", "contentions"], plain.counts(), counts):
        result[name] = (after - before) / SECONDS
    slowest = [statistics.quantiles(one, n=100)[-1] for one in latencies]
    served = [sum(column) for column in zip(*([saturate(one, 0.2) for one in pair] for _ in range(SLICES)))]
    plain.stop()
    return result | {"p99": slowest[1] / slowest[0] - 1, "throughput": served[1] / served[0] - 1,
                     "handler": other.stop()}


def start_up(sink: str) -> dict[str, float]:
    """Measures how much the agent adds to the time from starting the service to its first reply."""
    times = defaultdict(list)
    for _ in range(STARTS):
        for name, profiles in [("base", ""), ("", ""), ("cpu", "cpu"), ("all", "all")]:
            service = Service(profiles, sink)
            times[name].append(service.start_seconds)
            service.stop()
    base = statistics.median(times.pop("base"))
    return {"seconds": base} | {name: statistics.median(own) / base - 1 for name, own in times.items()}


def small_container(name: str) -> list[Path]:
    """Creates control groups that allow a quarter of a CPU and 512 MiB. Returns none if that is not possible."""
    root = Path("/sys/fs/cgroup")
    limits = {root / name: {"cpu.max": "25000 100000", "memory.max": 512 << 20}} if (
        root / "cgroup.controllers").exists() else {
        root / "cpu" / name: {"cpu.cfs_quota_us": 25000}, root / "memory" / name: {"memory.limit_in_bytes": 512 << 20}}
    try:
        for folder, values in limits.items():
            folder.mkdir()
            for file, value in values.items():
                (folder / file).write_text(str(value))
    except OSError as error:
        print(f"The idle services run with no limits: {error}", file=sys.stderr)
        return []
    return list(limits)


def idle(sink: str) -> dict[str, Any]:
    """Measures the milliseconds of CPU time a second with 200 idle threads, and then memory under full load."""
    groups = {name: small_container(f"jitunwind-{os.getpid()}-{name}") for name in ("", "cpu", "wall")}
    services = {name: Service(name, sink, "idle", group=group) for name, group in groups.items()}
    time.sleep(SETTLING_SECONDS)
    before = {name: service.cpu() for name, service in services.items()}
    time.sleep(IDLE_SECONDS)
    result: dict[str, Any] = {name: (service.cpu() - before[name]) * 1000 / IDLE_SECONDS
                              for name, service in services.items()}
    result |= {"is_limited": all(groups.values()), "megabytes": []}
    with ThreadPoolExecutor() as pool:
        for _ in range(4):
            list(pool.map(lambda name: saturate(services[name], SECONDS), ("", "cpu")))
            result["megabytes"].append(services["cpu"].megabytes() - services[""].megabytes())
    for name, service in services.items():
        service.stop()
        for folder in groups[name]:
            folder.rmdir()
    return result


def measure() -> dict[str, Any]:
    sink = start_sink()
    load = {name: [under_load(name, sink, turn % 2 == 0) for turn in range(ROUNDS.get(name, 1))]
            for name in CONFIGURATIONS}
    return {"load": load, "start": start_up(sink), "idle": idle(sink)}


def spread(rounds: list[dict[str, float]], key: str, form: str) -> str:
    values = [one[key] for one in rounds]
    ends = f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else ""
    return f"{statistics.median(values):{form}}{ends}"


def markdown(results: dict[str, Any]) -> str:
    load, start, still = results["load"], results["start"], results["idle"]
    rates = {key: statistics.median(one[key] for one in load[""]) for key in load[""][0]}
    rows = ["| Profiles | CPU time | Timed directly | Throughput | p99 latency | Memory, MB | Start-up "
            "| Idle, ms a second |",
            "|---|--:|--:|--:|--:|--:|--:|--:|"]
    for name, rounds in load.items():
        rows.append("| " + " | ".join([
            name or "No agent (noise)", spread(rounds, "cpu", "+.1%"),
            spread(rounds, "direct", ".2%") if name not in ("", PEER) else "", spread(rounds, "throughput", "+.1%"),
            spread(rounds, "p99", "+.0%"), spread(rounds, "megabytes", "+.1f"),
            f"{start[name]:+.1%}" if name in start else "", f"{still[name]:.2f}" if name in still else ""]) + " |")
    limits = "a quarter of a CPU and 512 MiB" if still["is_limited"] else "no limits"
    return "\n".join([
        f"Each second, the service answers {rates['requests']:,.0f} requests with {rates['busy']:.2f} s of CPU time, "
        f"allocates {rates['bytes'] / 1e6:.0f} MB, throws {rates['exceptions']:.0f} exceptions and waits for "
        f"{rates['contentions']:.0f} contended locks. It starts in {start['seconds']:.2f} s.", "", *rows, "",
        f"Over a service's whole life, start-up and saturation included, the CPU profile's handler took "
        f"{spread(load['cpu'], 'handler', '.2%')} of its CPU time.", "",
        f"The idle services had {limits}. Saturated there, the one with the CPU profile was larger by "
        f"{', '.join(f'{size:.1f}' for size in still['megabytes'])} MB, at {SECONDS}-second intervals.", ""])
