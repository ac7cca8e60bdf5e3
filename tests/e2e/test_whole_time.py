"""A profile holds all of the time and all kinds of event, under the right names."""

import asyncio
import os
import re
import resource
import shutil
import subprocess
import time
from collections import Counter

import pytest

from harness.places import app
from profiles import parse, read, total, totals, totals_command, under
from support import ARCHITECTURES, BUILD, HOST, TIMEOUT, command, cpu_of_children, only_if_thorough, read_folded, run

everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)


def profile(folder, arch, kinds, *arguments, **options):
    said, lines = totals(folder, f"{arch}-gnu", *arguments, JITUNWIND_PROFILES=kinds,
                         JITUNWIND_OUTPUT=folder / "%t.pb.gz", **options)
    return said, lines, {kind: read(folder / f"{kind}.pb.gz") for kind in kinds.split(",")}


def comments(path):
    parsed = parse(path.read_bytes())
    return "\n".join(parsed.string_table[number] for number in parsed.comment)


@everywhere
def test_threads_that_block_the_signal_or_end_early(tmp_path, figure, arch):
    seconds = 1
    before, started = cpu_of_children(), time.monotonic_ns()
    said, lines, profiles = profile(tmp_path, arch, "cpu", "threads", seconds, JITUNWIND_THREAD_LABELS=1)
    used, elapsed = (cpu_of_children() - before) * 1e9, time.monotonic_ns() - started
    samples = profiles["cpu"]
    blocked = Counter()
    for sample in samples:
        if sample.stack == ("[unsampled: signal blocked]",):
            blocked[sample.labels["thread_name"]] += sample.values["cpu"]
    brief = total(under(samples, "Elusive.Brief"), "cpu")
    figure(f"total {total(samples, 'cpu') / used - 1:+.1%}, brief threads {brief / float(said['cpu.Brief']) - 1:+.1%}")

    assert lines == [] and total(samples, "cpu") == pytest.approx(used, rel=0.03)
    assert blocked["blocker"] == pytest.approx(seconds * 1e9, rel=0.3)
    assert blocked["a name that is longer than the kernel's"] == pytest.approx(float(said["cpu.Blocked"]), rel=0.3)
    assert total(under(samples, "Elusive.Unblocked"), "cpu") == pytest.approx(seconds / 2 * 1e9, rel=0.4)
    short = total([s for s in samples if s.stack == ("[unsampled: short thread]",)], "cpu")
    assert short > 0.2e9 * seconds and brief + short > float(said["cpu.Brief"])
    assert "first" in {sample.labels["thread_name"] for sample in under(samples, "Program.Main")}
    (clock,) = re.findall(r"in the profile, ([\d.]+) s by the kernel's count", comments(tmp_path / "cpu.pb.gz"))
    assert float(clock) * 1e9 == pytest.approx(used, rel=0.03)
    if used < 0.85 * elapsed:
        pytest.skip("the program waited for a CPU, so its short threads started on ticks and ended between them")
    assert brief == pytest.approx(float(said["cpu.Brief"]), rel=0.25)  # five standard deviations


@everywhere
def test_libraries_that_are_replaced_unloaded_or_nameless(tmp_path, arch):
    """The agent cannot use /proc/self/map_files, which only root may open."""
    for name, copy in [("one", "first"), ("two", "spare"), ("two", "second"), ("bare", "bare")]:
        shutil.copy(BUILD / f"{arch}-gnu/tests/named-{name}.so", tmp_path / f"named-{copy}.so")
    arguments = totals_command(f"{arch}-gnu", ["libraries", 1.5], real_kernel=True, JITUNWIND_PROFILES="cpu,wall",
                               JITUNWIND_OUTPUT=tmp_path / "%t.pb.gz")
    without_privileges = ["setpriv", "--bounding-set=-all"] * (os.geteuid() == 0 and arch == HOST)
    assert run([*without_privileges, *arguments], cwd=tmp_path).returncode == 3
    leaves = Counter()
    for sample in read(tmp_path / "cpu.pb.gz"):
        if sample.stack[-2:-1] == ("named_compute",):
            leaves[sample.stack[-1]] += sample.values["cpu"] / 1e9
    nameless = [seconds for name, seconds in leaves.items() if name.startswith("named-bare.so+") and seconds > 0.05]

    assert leaves["work_one"] == pytest.approx(0.75, rel=0.4), leaves
    assert leaves["work_two"] == pytest.approx(0.7, rel=0.45), leaves
    assert nameless == pytest.approx([0.75, 0.75], rel=0.4), leaves
    sleeping = [sample for sample in read(tmp_path / "wall.pb.gz") if sample.stack[-1] == "[syscall: nanosleep]"]
    assert total([s for s in sleeping if s.stack[-2].startswith("named-bare.so+")], "wall") > 1.5e9
    (guesses,) = re.findall(r"guess: (\d+) of (\d+)", comments(tmp_path / "wall.pb.gz"))
    assert 0 < int(guesses[0]) <= int(guesses[1])


@everywhere
def test_a_single_file_program_and_its_finally_block(tmp_path, arch):
    only_if_thorough(arch)
    result = run(command("bundled", arch, 10, [1000], {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded"}))
    assert (result.returncode, result.stderr) == (3, "")
    chains = {tuple(frame.removeprefix("Bundled!Program.") for frame in stack if frame.startswith("Bundled!"))
              for stack in read_folded(tmp_path / "cpu.folded") if stack[-1] == "Bundled!Program.Burn"}
    assert chains == {("Main", "Recurse", "Recurse", "Burn")}


@everywhere
def test_blocked_threads_after_the_first_thread_has_ended(tmp_path, arch):
    only_if_thorough(arch)
    _, lines, profiles = profile(tmp_path, arch, "wall", "orphans", 2, real_kernel=True)
    assert lines == [] and total(under(profiles["wall"], "Elusive.Outlive"), "wall") == pytest.approx(2e9, rel=0.15)


@pytest.mark.parametrize("arch, version", [("aarch64", 10), (HOST, 8), (HOST, 11)])
def test_garbage_is_not_live_heap(tmp_path, arch, version):
    only_if_thorough(arch, version)
    _, _, profiles = profile(tmp_path, arch, "heap", "garbage", 0, version=version, DOTNET_gcServer=1,
                             DOTNET_GCHeapCount=2, DOTNET_PROCESSOR_COUNT=2, DOTNET_GCDynamicAdaptationMode=0)
    assert total(under(profiles["heap"], "Elusive.Keep"), "inuse_space") == pytest.approx(120e6, rel=0.35)
    assert total(under(profiles["heap"], "Elusive.Drop"), "inuse_space") < 1e6


@everywhere
def test_rare_and_early_events_of_a_service(tmp_path, arch):
    totals(tmp_path, f"{arch}-gnu", "rare", 0.5 if arch == HOST else 1.5, JITUNWIND_PROFILES="alloc,exception",
           JITUNWIND_FOLDER=tmp_path)
    thrown, allocated = ([sample for path in tmp_path.glob(f"*-{kind}.pb.gz") for sample in read(path)]
                         for kind in ("exception", "alloc"))
    # The first seven of each kind in an interval are all kept, however fast the machine throws them.
    assert total(under(thrown, "Elusive.RarePlace"), "exception") == 6
    assert total([s for s in thrown if s.stack[-1] == "cls:System.TimeoutException"], "exception") == 6
    assert total(thrown, "exception") == pytest.approx(12006, rel=0.25)
    assert total(under(allocated, "Elusive.Early"), "alloc_space") >= 10e6
    assert [sample for sample in allocated if not under([sample], "Program.Main")
            and any("EventSource" in frame for frame in sample.stack)] == []


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_managed_lock_with_event_source_switched_off(tmp_path, arch):
    only_if_thorough(arch)
    original = app("totals", arch, 10)
    copy = shutil.copytree(original, tmp_path / "app", copy_function=os.link)
    settings = copy / "totals.runtimeconfig.json"
    text = settings.read_text()
    settings.unlink()
    settings.write_text(text.replace('"configProperties": {', '"configProperties": {'
                                     '"System.Diagnostics.Tracing.EventSource.IsSupported": false,'))
    arguments = totals_command(f"{arch}-gnu", ["lock", 2], real_kernel=True, JITUNWIND_PROFILES="lock",
                               JITUNWIND_OUTPUT=tmp_path / "lock.pb.gz")
    result = run([str(word).replace(str(original), str(copy)) for word in arguments])
    output = result.stdout + result.stderr
    assert result.returncode == 3 and "EventSource switched off" in output
    assert total(under(read(tmp_path / "lock.pb.gz"), "Elusive.WaitForLock"), "lock_time") == pytest.approx(
        float(re.search(r"lock_time ([\d.]+)", output)[1]), rel=0.15)


async def send_requests(port, path, clients, seconds):
    """Returns the last reply's body."""
    async def client(end):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while True:
            writer.write(f"GET {path} HTTP/1.1\r\nHost: test\r\n\r\n".encode())
            reply = await reader.readuntil(b"\r\n0\r\n\r\n")
            if time.monotonic() >= end:
                writer.close()
                return reply.split(b"\r\n")[-4]

    return (await asyncio.gather(*(client(time.monotonic() + seconds) for _ in range(clients))))[-1]


@pytest.mark.parametrize("threads, milliseconds, rate", [(10, 5, 100), (1000, 1000, None)])
def test_wall_time_is_what_a_service_measures(tmp_path, figure, threads, milliseconds, rate):
    """Each request computes for about a millisecond, and sleeps. Ten clients then fill two cores."""
    settings = {"JITUNWIND_PROFILES": "wall", "JITUNWIND_OUTPUT": tmp_path / "wall.pb.gz", "JITUNWIND_HZ": None,
                "JITUNWIND_WALL_HZ": rate, "DOTNET_ThreadPool_ForceMinWorkerThreads": f"{threads:x}"}
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(limits[1], max(limits[0], 4096)), limits[1]))
    with subprocess.Popen(command("web", HOST, 10, [], settings), stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stdout.readline().rsplit(":", 1)[1])
            asyncio.run(send_requests(port, f"/timed/500000/{milliseconds}", threads, 10))
            measured = float(asyncio.run(send_requests(port, "/timed", 1, 0)))
            process.terminate()
            process.wait(TIMEOUT)
        finally:
            process.kill()
    found = total([sample for sample in read(tmp_path / "wall.pb.gz") if "Timed.Serve" in sample.stack], "wall")
    figure(f"{found / measured - 1:+.1%}")
    assert found == pytest.approx(measured, rel=0.05)


@everywhere
def test_wall_time_with_a_thousand_threads_that_wake(tmp_path, figure, arch):
    only_if_thorough(arch)
    said, _, profiles = profile(tmp_path, arch, "wall", "crowd", 6 if arch == HOST else 40, real_kernel=True)
    errors = {method: total(under(profiles["wall"], f"Known.{method}"), "wall") / float(said[f"wall.{method}"]) - 1
              for method in ("Compute", "Doze")}
    figure(", ".join(f"{method} {error:+.1%}" for method, error in errors.items()))
    assert max(map(abs, errors.values())) < 0.05
