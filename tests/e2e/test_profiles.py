"""Each type of profile, against totals that the program measures for itself."""

import re
from collections import Counter

import pytest

from profiles import read, total, totals, under
from support import ARCHITECTURES, HOST, NOT_HERE, TARGETS, is_incomplete, only_if_thorough, only_in_a_thorough_run

NATIVE = f"{HOST}-gnu"
everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)


def profile(folder, target, kinds, *arguments, **options):
    """Wall time needs the real kernel's view of a blocked thread."""
    said, lines = totals(folder, target, *arguments, real_kernel="wall" in kinds, JITUNWIND_PROFILES=kinds,
                         JITUNWIND_OUTPUT=folder / "%t.pb.gz", **options)
    assert lines == []
    return said, {kind: read(folder / f"{kind}.pb.gz") for kind in kinds.split(",")}


def compare(figure, pairs, tolerance):
    figure(", ".join(f"{name} {found / float(truth) - 1:+.1%}" for name, (found, truth) in pairs.items()))
    for name, (found, truth) in pairs.items():
        assert found == pytest.approx(float(truth), rel=tolerance), name


@everywhere
def test_cpu_and_wall_time(tmp_path, figure, arch):
    said, profiles = profile(tmp_path, f"{arch}-gnu", "cpu,wall", "time", 5 if arch == HOST else 15)
    pairs = {"cpu": (total(under(profiles["cpu"], "Known.Compute"), "cpu"), said["cpu.Compute"])}
    for method, state in [("Compute", "running"), ("Sleep", "waiting"), ("Read", "io")]:
        samples = under(profiles["wall"], f"Known.{method}")
        pairs[method] = total(samples, "wall"), said[f"wall.{method}"]
        states = Counter()
        for sample in samples:
            states[sample.labels["thread_state"]] += sample.values["wall"]
        assert states.most_common(1)[0][0] == state
    compare(figure, pairs, 0.05)
    assert total(under(profiles["cpu"], "Known.Idle"), "cpu") < 0.02 * float(said["cpu.Compute"])
    assert total(under(profiles["wall"], "Known.Idle"), "wall") > 95 * float(said["wall.Sleep"])


@pytest.mark.parametrize("arch, version", [("aarch64", 8), ("aarch64", 10), *(
    pytest.param("x86_64", version, marks=NOT_HERE) for version in (8, 9, 10, 11))])
def test_allocations_heap_locks_and_exceptions(tmp_path, figure, arch, version):
    only_if_thorough(arch, version)
    if version == 9:
        only_in_a_thorough_run("its events are those of .NET 8")
    # The program's stopwatch would also count a managed lock's spinning, which takes milliseconds on a busy machine.
    said, profiles = profile(tmp_path, f"{arch}-gnu", "alloc,heap,lock,exception", "events", 3, version=version,
                             DOTNET_Lock_SpinCount=0)
    pairs = {}
    for method, kind in [("DropSmall", "Totals.Small"), ("DropLarge", "System.Byte[]"),
                         ("KeepSmall", "System.Int64[]"), ("KeepLarge", "System.Byte[]")]:
        for name, prefix in [("alloc", "alloc"), ("heap", "inuse")]:
            samples = [sample for sample in profiles[name] if sample.stack[-2:] == (
                f"Totals!Known.{method}", f"cls:{kind}") and "Totals!Program.Main" in sample.stack]
            if name == "heap" and method.startswith("Drop"):
                assert under(profiles[name], f"Known.{method}") == []
                continue
            pairs[f"{name} {method}"] = total(samples, f"{prefix}_space"), said[f"bytes.{method}"]
            assert total(samples, f"{prefix}_objects") == pytest.approx(float(said[f"objects.{method}"]), rel=0.15)
    for value in ("lock_time", "lock_count"):
        pairs[value] = total(under(profiles["lock"], "Known.Contend"), value), said[f"{value}.Contend"]
    thrown = under(profiles["exception"], "Known.Throw")
    assert {sample.stack[-1] for sample in thrown} == {"cls:System.TimeoutException"}
    pairs["exceptions"] = total(thrown, "exception"), said["exception.Throw"]
    compare(figure, pairs, 0.15)


@pytest.mark.parametrize("target", TARGETS)
def test_blocked_threads(tmp_path, figure, target):
    ways, profiles = profile(tmp_path, target, "wall", "blocked", 3 if target.startswith(HOST) else 12)
    blocked = [sample for sample in profiles["wall"] if sample.labels["thread_state"] != "running"]
    # The C library's own name for each call, as the first native frame.
    calls = {"Mutex": "pthread_mutex_(timed)?lock", "InPoll": "poll", "InSelect": "select",
             "InNanosleep": "(clock_)?nanosleep", "InRecv": "recv(from)?"}

    def is_right(sample):
        frames = ";".join(sample.stack)
        if is_incomplete(sample.stack) or "Totals!Blocked.Outer" not in frames:
            return not is_incomplete(sample.stack) and "Blocked.Middle" not in frames
        chain = re.search(r"Thread\.StartCallback;(?:[^;]*<(?:Start|InEveryWay)>[^;]*;)+Totals!Blocked\.Outer;"
                          r"Totals!Blocked\.Middle;Totals!Blocked\.(\w+);(.*)", frames)
        natives = chain and [frame for frame in chain[2].split(";") if not re.match(r"Totals!|dynamicClass", frame)]
        return chain and re.fullmatch(calls.get(chain[1], ".*"), natives[0])

    wrong = [sample for sample in blocked if not is_right(sample)]
    share = 1 - total(wrong, "wall") / total(blocked, "wall")
    figure(f"{share:.2%} of blocked time")
    assert share >= 0.99, [(sample.values, sample.stack[:1] + sample.stack[-6:]) for sample in wrong]
    for way in ways:
        assert total(list(filter(is_right, under(blocked, f"Blocked.{way}"))), "wall") > 1e9, way


@everywhere
def test_wall_sampling_interrupts_no_call(tmp_path, arch):
    """The shortest wait of each call is its timeout: none ends early, and they are not all stretched."""
    said, profiles = profile(tmp_path, f"{arch}-gnu", "cpu,wall", "timeouts", 3, JITUNWIND_WALL_HZ=200,
                             JITUNWIND_HZ=1000)
    for call in ("Poll", "Select", "Nanosleep", "Recv"):
        assert said[f"interrupted.{call}"] == "0"
        # A socket's timeout counts the kernel's ticks, which an emulator can deliver in a bunch.
        assert (call != "Recv") <= float(said[f"shortest.{call}"]) < 1.3
        assert total(under(profiles["wall"], f"Blocked.{call}"), "wall") > 1e9


def test_the_collectors_threads_show_as_such(tmp_path):
    _, profiles = profile(tmp_path, NATIVE, "cpu,wall", "collect", 1, DOTNET_gcServer=1, DOTNET_GCHeapCount=2,
                          DOTNET_PROCESSOR_COUNT=2)
    for kind, samples in profiles.items():
        collectors = [sample for sample in samples if sample.stack[0] == "[garbage collector]"]
        assert total(collectors, kind) > 0.3 * total(samples, kind) * (kind == "cpu")
        assert not any("!" in frame for sample in collectors for frame in sample.stack)


def test_profiling_ends_after_its_duration(tmp_path):
    said, profiles = profile(tmp_path, NATIVE, "cpu,alloc,heap,lock", "sample", 4, JITUNWIND_DURATION=3)
    assert 0 < total(under(profiles["cpu"], "Known.Compute"), "cpu") < 0.8 * float(said["cpu.Compute"])
