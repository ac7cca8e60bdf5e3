"""Measures what the agent costs a service, against a copy with no agent that runs at the same time.

docs/overhead.md gives the method and its reasons.
"""

from __future__ import annotations

import os
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .intervals import percent, with_interval
from .places import BUILD, ROOT, agent_settings, app, output_of
from .service import PEER, WITH_INLINING, WITH_ROUTES, Service, start_sink

# The pairs of processes for each row. The first row is a second copy with no agent, which shows the noise.
PAIRS = {"": 12, "cpu": 12, "cpu" + WITH_INLINING: 12, "cpu" + WITH_ROUTES: 4, "all": 6, "wall": 4, "alloc,heap": 4,
         "lock,exception": 4, PEER: 2}
WARM_SECONDS, SECONDS, ENDING_SECONDS, CALIBRATION_SECONDS = 14, 15, 1, 12
STARTED = ["", "cpu", "cpu" + WITH_INLINING, "cpu" + WITH_ROUTES, "all"]  # the rows whose start-up is measured
STARTS_TOGETHER, STARTS_ALONE, IDLE_SECONDS, MACHINE_RUNS = 16, 80, 30, 1
SETTLING_SECONDS = 60  # on one CPU, the runtime has bursts of its own work for this long
CORES = sorted(os.sched_getaffinity(0))[:2]

# Measures one pair, given its row, whether the plain service starts first, and the server's address.
PairMethod = Callable[[str, bool, str], dict[str, float]]


@dataclass
class Phase:
    """What a pair of services did in some seconds. Each list has the plain service first."""
    cpu: list[float]
    latencies: list[list[float]]

    def ratios(self) -> dict[str, float]:
        means = [statistics.fmean(one) for one in self.latencies]
        slowest = [statistics.quantiles(one, n=100)[-1] for one in self.latencies]
        return {"cpu": self.cpu[1] / self.cpu[0], "latency": means[1] / means[0], "p99": slowest[1] / slowest[0]}


def take_turns(services: list[Service], seconds: float) -> Phase:
    """Sends one request to each service in turn, in a random order, so that all meet the same conditions."""
    latencies: list[list[float]] = [[] for _ in services]
    turns = list(zip(services, latencies))
    before = [service.cpu() for service in services]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        random.shuffle(turns)
        for service, own in turns:
            start = time.perf_counter()
            service.get("/orders")
            own.append(time.perf_counter() - start)
    return Phase([service.cpu() - earlier for service, earlier in zip(services, before)], latencies)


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


def ratios_after_stop(plain: Service, other: Service) -> dict[str, float]:
    """Measures how the two processes differ by chance, once neither is being profiled."""
    other.stop_peer()
    while other.health_file():
        take_turns([plain, other], ENDING_SECONDS / 2)
    take_turns([plain, other], ENDING_SECONDS / 2)
    return take_turns([plain, other], CALIBRATION_SECONDS).ratios()


def under_load(profiles: str, is_plain_first: bool, sink: str) -> dict[str, float]:
    """Measures one pair while the profiler runs, and again after it has stopped."""
    earlier = Service("", sink) if is_plain_first else None
    warm_at = time.perf_counter() + WARM_SECONDS
    other = Service(profiles, sink, seconds=WARM_SECONDS + SECONDS + ENDING_SECONDS)
    plain = earlier or Service("", sink)
    pair = [plain, other]
    take_turns(pair, warm_at - time.perf_counter())
    counts, own = plain.counts(), other.agent_cpu()
    profiled = take_turns(pair, SECONDS)
    agent, process = (after - before for after, before in zip(other.agent_cpu(), own))
    result = {"direct": agent / process if process else 0, "busy": profiled.cpu[0] / SECONDS,
              "private": other.megabytes("RssAnon") - plain.megabytes("RssAnon"),
              "megabytes": other.megabytes() - plain.megabytes(), "requests": len(profiled.latencies[0]) / SECONDS}
    for name, after, before in zip(["bytes", "exceptions", "contentions"], plain.counts(), counts):
        result[name] = (after - before) / SECONDS
    ratios = profiled.ratios()
    # The start-up hook goes on working when the agent stops, so a correction would hide its cost.
    own_ratios = dict.fromkeys(ratios, 1.0) if profiles.endswith(WITH_ROUTES) else ratios_after_stop(plain, other)
    for service in pair:
        service.stop()
    return result | {"uncorrected": ratios["cpu"] - 1} | {name: ratios[name] / own_ratios[name] - 1 for name in ratios}


def starting_together(profiles: str, is_plain_first: bool, sink: str) -> dict[str, float]:
    """Starts a pair at once, and compares the CPU time that each uses until its first reply."""
    def until_first_reply(name: str) -> float:
        service = Service(name, sink)
        used = service.cpu()
        service.stop()
        return used

    order = 1 if is_plain_first else -1
    with ThreadPoolExecutor(2) as pool:
        plain, other = list(pool.map(until_first_reply, ["", profiles][::order]))[::order]
    return {"cpu": other / plain - 1}


def pairs_on_core(method: PairMethod, core: int, rows: list[tuple[str, bool]]) -> list[tuple[str, dict[str, float]]]:
    os.sched_setaffinity(0, {core})
    os.environ["DOTNET_PROCESSOR_COUNT"] = "2"  # the service still has the threads that it has on two cores
    sink = start_sink()
    return [(profiles, method(profiles, is_plain_first, sink)) for profiles, is_plain_first in rows]


def all_pairs(method: PairMethod, pairs: dict[str, int]) -> dict[str, list[dict[str, float]]]:
    """Measures each row's pairs, in a random order. In half of them, the plain service starts first."""
    rows = [(profiles, number % 2 == 0) for profiles, count in pairs.items() for number in range(count)]
    random.shuffle(rows)
    with ProcessPoolExecutor(len(CORES)) as pool:
        shares = pool.map(partial(pairs_on_core, method), CORES,
                          [rows[first::len(CORES)] for first in range(len(CORES))])
        results = [result for share in shares for result in share]
    return {profiles: [result for name, result in results if name == profiles] for profiles in pairs}


def starting_alone(sink: str, starts: int) -> dict[str, Any]:
    """Measures how much the agent adds to the time until the first reply, when the service has every core."""
    rows = ["cpu", "all"]
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(starts):
        for name in random.sample(["", *rows], len(rows) + 1):
            service = Service(name, sink)
            times[name].append(service.start_seconds)
            service.stop()
    base = statistics.fmean(times[""])
    return {"seconds": base} | {name: [(own - plain) / base for own, plain in zip(times[name], times[""])]
                                for name in rows}


def arm64_megabytes(huge_pages: str, profiles: str) -> float:
    """Returns the service's resident memory on a real ARM64 kernel, in a virtual machine of its own."""
    settings = agent_settings("aarch64", BUILD) | {"JITUNWIND_PROFILES": profiles, "JITUNWIND_FOLDER": "/tmp/profiles"}
    script = ["sh", str(ROOT / "bench/overhead/memory.sh"), huge_pages, str(app("service", "aarch64", 10) / "service"),
              *(f"{name}={value}" for name, value in settings.items() if profiles)]
    return int(output_of([str(ROOT / "tools/run-system"), *script]).split()[-1]) / 1024


def arm64_memory() -> dict[str, list[float]]:
    return {mode: [arm64_megabytes(mode, "cpu") - arm64_megabytes(mode, "") for _ in range(MACHINE_RUNS)]
            for mode in ("never", "always")}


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
    load = all_pairs(under_load, PAIRS)
    together = all_pairs(starting_together, dict.fromkeys(STARTED, STARTS_TOGETHER))
    sink = start_sink()
    return {"load": load, "together": together, "alone": starting_alone(sink, STARTS_ALONE), "idle": idle(sink),
            "arm64": arm64_memory()}


def table_row(name: str, results: dict[str, Any]) -> str:
    pairs, together, alone, still = results["load"][name], results["together"], results["alone"], results["idle"]
    column = {key: [pair[key] for pair in pairs] for key in pairs[0]}
    cells = [name or "No agent (noise)", str(len(pairs)), percent(column["cpu"]), percent(column["uncorrected"], 1),
             f"{statistics.fmean(column['direct']):.2%}" if name not in ("", PEER) else "",
             percent(column["latency"], 1), percent(column["p99"], 0), with_interval(column["megabytes"], 1),
             with_interval(column["private"], 1),
             percent([pair["cpu"] for pair in together[name]], 1) if name in together else "",
             percent(alone[name], 1) if name in alone else "", f"{still[name]:.2f}" if name in still else ""]
    return f"| {' | '.join(cells)} |"


def listed(values: list[float]) -> str:
    return ", ".join(f"{value:.1f}" for value in values)


def markdown(results: dict[str, Any]) -> str:
    load, start, still, arm64 = results["load"], results["alone"], results["idle"], results["arm64"]
    rates = {key: statistics.median(one[key] for one in load[""]) for key in load[""][0]}
    limits = "a quarter of a CPU and 512 MiB" if still["is_limited"] else "no limits"
    return "\n".join([
        f"Each second, the service answers {rates['requests']:,.0f} requests with {rates['busy']:.2f} s of CPU time, "
        f"allocates {rates['bytes'] / 1e6:.0f} MB, throws {rates['exceptions']:.0f} exceptions and waits for "
        f"{rates['contentions']:.0f} contended locks. It starts in {start['seconds']:.2f} s.", "",
        "| Profiles | Pairs | CPU time | Uncorrected | Timed directly | Mean latency | p99 latency | Resident, MB "
        "| Private, MB | Start-up, one core | Start-up, two cores | Idle, ms a second |", "|---|" + "--:|" * 11,
        *(table_row(name, results) for name in load), "",
        f"The idle services had {limits}. Saturated there, the one with the CPU profile was larger by "
        f"{listed(still['megabytes'])} MB, at {SECONDS}-second intervals.", "",
        f"On an ARM64 kernel, the CPU profile added {listed(arm64['never'])} MB without transparent "
        f"huge pages, and {listed(arm64['always'])} MB with them always on.", ""])
