"""The frames that name the runtime's own work, against its counters and its perf map."""

import http.client
import re
import signal
import subprocess
from collections import Counter

import pytest

from commands import binary, everywhere, loader_settings, on, scenarios
from judge import PerfMap
from profiles import parse
from support import (HOST, ON_MUSL, TIMEOUT, command, count, cpu_time, describe, only_in_a_thorough_run,
                     read_folded, run, sampled)
from test_command_attach import is_sampling, wait_until

COLLECTOR, JIT = "[garbage collector]", "[jit compiler]"
HERTZ = 250
each_version = pytest.mark.parametrize("version", [8, 10])
KIND = re.compile(r"\[(garbage collector|jit compiler|exception dispatch|type loader|allocation|write barrier|cast|lock"
                  r"|runtime: .*|stub: .*)\]")
# What the perf map calls each kind of stub.
STUBS = {"[stub: precode]": "precode", "[stub: virtual dispatch]": "DispatchStub",
         "[stub: virtual lookup]": "LookupStub",
         "[stub: virtual resolve]": "ResolveStub", "[stub: vtable call]": "VTableCallStub", "[stub: jump]": "jump",
         "[stub: ReadyToRun helper]": "DynamicHelper", "[stub: delegate]": "ShuffleThunk",
         "[stub: unboxing]": "UnboxingStub", "[stub: instantiating]": "InstantiatingStub", "[write barrier]": "Barrier"}


def only_if_short(arch, version):
    if version != (10 if arch == "aarch64" else 8):
        only_in_a_thorough_run("each architecture and each version has one run already")


def work(path, arch, version, milliseconds, *phases, **settings):
    """Returns what the program says of its work."""
    result = run(command("scenarios", arch, version, ["work", milliseconds, *phases],
                         {"JITUNWIND_OUTPUT": path, "JITUNWIND_HZ": HERTZ, **settings}))
    assert (result.returncode, result.stderr) == (3, "")
    return said_in(result.stdout)


def said_in(output):
    return {name: float(value) for name, value in re.findall(r"(?m)^(\w+) ([\d.E-]+)$", output)}


def under(stacks, method):
    name = f"Scenarios!RuntimeWork.{method}"
    return Counter({stack: n for stack, n in stacks.items() if any(f.partition("(")[0] == name for f in stack)})


def kinds(stacks):
    return Counter(frame for stack in stacks.elements() for frame in stack if KIND.fullmatch(frame))


def check_shares(stacks, said, figure):
    """Each phase's length is fixed, so chance acts only within it, and moves a share by under a point."""
    measured = under(stacks, "Measure")
    total = sum(measured.values())
    for frame, counter in (COLLECTOR, "collecting"), (JIT, "compiling"):
        ours, theirs = kinds(measured)[frame] / total, said[counter] * HERTZ / total
        figure(f"{frame} {ours:.1%}, against {theirs:.1%}")
        assert theirs > 0.05 and ours == pytest.approx(theirs, abs=0.05)


def check_compiled_names(stacks):
    """Each method is compiled at its first call, so its caller shows which it is."""
    for method, compiled in (("Compile", r"dynamicClass\.Emitted\d+"),
                             ("CompileGenerics", r"Scenarios!RuntimeWork\.Instantiated<.*")):
        names = Counter(stack[stack.index(JIT) + 1] for stack in under(stacks, method).elements() if JIT in stack)
        own = [name for name in names.elements() if re.fullmatch(rf"\[compiling {compiled}\]", name)]
        assert len(own) > 0.25 * sum(names.values()) and len(set(own)) > 3, names
        elsewhere = stacks - under(stacks, method)
        assert not any(re.fullmatch(rf"\[compiling {compiled}\]", frame) for stack in elsewhere for frame in stack)


def check_kinds(stacks):
    for method, frame, share in (("Collect", COLLECTOR, 0.6), ("Throw", "[exception dispatch]", 0.4),
                                 ("LoadTypes", "[type loader]", 0.6), ("Allocate", "[allocation]", 0.05),
                                 ("Store", "[write barrier]", 0.05), ("Lock", "[lock]", 0.2)):
        phase = under(stacks, method)
        assert kinds(phase)[frame] > share * sum(phase.values()) > 0, describe(phase, lambda _: True)
    for method in "Collect", "Store", "Compute", "Allocate", "LoadTypes":
        assert "[exception dispatch]" not in kinds(under(stacks, method))
    assert not {"[allocation]", "[write barrier]", COLLECTOR} & set(kinds(under(stacks, "Compute")))
    # The collector's frame is directly below the managed code that asked for a collection.
    callers = {stack[stack.index(COLLECTOR) - 1] for stack in under(stacks, "Collect") if COLLECTOR in stack}
    assert all("!" in caller or caller.startswith("dynamicClass.") for caller in callers), callers


PHASES = "collect", "compile", "generics", "throw", "load", "allocate", "store", "lock", "compute"


def duration(arch):
    return 400 if arch.startswith(HOST) else 1000


@everywhere
@each_version
def test_work_has_its_name_and_its_share(tmp_path, figure, arch, version):
    only_if_short(arch, version)
    said = work(tmp_path / "cpu.folded", arch, version, duration(arch), *PHASES)
    stacks = read_folded(tmp_path / "cpu.folded")
    check_shares(stacks, said, figure)
    check_compiled_names(stacks)
    check_kinds(stacks)


@pytest.mark.parametrize("target", ON_MUSL)
def test_on_musl(tmp_path, figure, target):
    only_in_a_thorough_run("the runtime's tables are the same as with glibc")
    said = work(tmp_path / "cpu.folded", target, 10, duration(target), *PHASES)
    stacks = read_folded(tmp_path / "cpu.folded")
    check_shares(stacks, said, figure)
    check_kinds(stacks)


@everywhere
@each_version
def test_after_an_attach(tmp_path, figure, arch, version):
    if (arch, version) != (HOST, 10):
        only_in_a_thorough_run("an attach is the same everywhere")
    program = on(arch, scenarios(arch, version), "work", duration(arch), "wait", *PHASES, "wait",
                 TMPDIR=tmp_path, **loader_settings(arch))
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            attach = on(arch, binary(arch), "attach", process.pid, "--hz", HERTZ, "-o", tmp_path / "cpu.folded",
                        TMPDIR=tmp_path)
            with subprocess.Popen(attach, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as tool:
                wait_until(lambda: is_sampling(process.pid) or tool.poll() is not None)
                print(file=process.stdin, flush=True)
                assert process.stdout.readline() == "ready\n"
                tool.send_signal(signal.SIGINT)
                assert (tool.communicate(timeout=TIMEOUT) and tool.returncode) == 0
            said = said_in(process.communicate("\n", timeout=TIMEOUT)[0])
        finally:
            process.kill()
    stacks = read_folded(tmp_path / "cpu.folded")
    check_shares(stacks, said, figure)
    check_compiled_names(stacks)
    check_kinds(stacks)


def test_background_collections_stay_on(tmp_path):
    said = work(tmp_path / "cpu.folded", HOST, 10, 1000, "background")
    assert said["background"] > 0
    assert count(read_folded(tmp_path / "cpu.folded"), lambda stack: stack[0] == COLLECTOR) > 0


def leaves(path):
    """The samples of each innermost frame, by its name and address."""
    profile = parse(path.read_bytes())
    names = {function.id: profile.string_table[function.name] for function in profile.function}
    places = {place.id: (names[place.line[0].function_id], place.address) for place in profile.location}
    found = Counter()
    for sample in profile.sample:
        found[places[sample.location_id[0]]] += sample.value[0]
    return found


@everywhere
@each_version
def test_stubs_have_the_kinds_that_the_perf_map_gives(tmp_path, arch, version):
    if version == 8:
        only_in_a_thorough_run("its perf map lists fewer kinds")
    # With W^X, the perf map has wrong addresses for some stubs.
    work(tmp_path / "cpu.pb.gz", arch, version, 1000, "dispatch", "store", DOTNET_PerfMapEnabled=3, JITUNWIND_HZ=1000,
         DOTNET_PerfMapStubGranularity=2, DOTNET_PerfMapJitDumpPath=tmp_path, DOTNET_EnableWriteXorExecute=0)
    (path,) = tmp_path.glob("perf-*.map")
    perf_map = PerfMap(path)
    checked = set()
    for name, address in leaves(tmp_path / "cpu.pb.gz"):
        truth = perf_map.name(address)
        if truth.startswith("stub") or (truth and name in STUBS):
            assert STUBS.get(name, name).lower() in truth.lower(), hex(address)
            checked.add(name)
    assert len(checked) >= (2 if version == 8 else 4), checked


def test_in_a_single_file_program(tmp_path):
    """Its runtime and its JIT are linked into the program."""
    settings = {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded", "JITUNWIND_HZ": 1000, "DOTNET_ReadyToRun": 0,
                "DOTNET_TieredCompilation": 0}
    assert run(command("bundled", HOST, 10, [100], settings)).returncode == 3
    stacks = read_folded(tmp_path / "cpu.folded")
    assert count(stacks, lambda stack: JIT in stack[1:] and stack[stack.index(JIT) + 1].startswith("[compiling ")) > 3


def has_no_name(stack):
    is_offset = re.search(r"0x[0-9a-f]+$", stack[-1]) or stack[-1] == "[runtime stub]"
    return is_offset and not any(map(KIND.fullmatch, stack))


@everywhere
@each_version
def test_few_of_a_services_samples_have_no_name(tmp_path, figure, arch, version):
    only_in_a_thorough_run("it needs the benchmark's service, and many samples")
    settings = {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded", "DOTNET_GCHeapHardLimit": "40000000"}
    service = command("service", arch, version, [], settings)
    with subprocess.Popen(service, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = http.client.HTTPConnection(process.stdout.readline().strip().removeprefix("http://"))
            end = cpu_time(process.pid) + 10
            while cpu_time(process.pid) < end:
                client.request("GET", "/orders")
                assert client.getresponse().read().startswith(b"[")
            client.close()
            process.terminate()
            assert process.wait(TIMEOUT) == 0
        finally:
            process.kill()
    stacks = sampled(read_folded(tmp_path / "cpu.folded"))
    share = count(stacks, has_no_name) / sum(stacks.values())
    figure(f"{share:.1%} of {sum(stacks.values())} samples")
    assert share < 0.05, describe(stacks, has_no_name)
