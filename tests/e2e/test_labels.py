"""Labels from settings, from the managed library, from the start-up hook and from Pyroscope's package."""

import base64
import os
import shutil
import zipfile

import pytest

from profiles import read, total, totals, under
from receiver import Receiver
from support import ARCHITECTURES, BUILD, HOST, TARGETS, command, run

NATIVE = f"{HOST}-gnu"
HOOK = BUILD / "managed/Jitunwind.dll"
PYROSCOPE = "{BD1A650D-AC5D-4896-B64F-D6FA25D6B26A}"
everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)


def labels_under(samples, method):
    """The one set of labels that all its samples have."""
    (labels,) = {tuple(sorted(sample.labels.items())) for sample in under(samples, method)}
    return dict(labels)


def as_pyroscope(target, server, folder=None):
    folder = folder or BUILD / target / "lib/jitunwind/pyroscope"
    return {"CORECLR_PROFILER": PYROSCOPE, "PYROSCOPE_PROFILING_ENABLED": 1, "PYROSCOPE_SERVER_ADDRESS": server.url,
            "CORECLR_PROFILER_PATH": folder / "Pyroscope.Profiler.Native.so"}


@everywhere
@pytest.mark.parametrize("version", [8, 10])
def test_interleaved_requests_keep_their_own_labels(tmp_path, arch, version):
    said, lines = totals(tmp_path, f"{arch}-gnu", "requests", 0.03, version=version, DOTNET_STARTUP_HOOKS=HOOK,
                         JITUNWIND_OUTPUT="cpu.pb.gz", JITUNWIND_PERIOD=1800)
    samples = read(tmp_path / "cpu.pb.gz")
    assert lines == [] and labels_under(samples, "Labelled.ForNobody") == {}
    for colour in ("red", "blue"):
        assert total(under(samples, f"Labelled.For{colour.title()}"), "cpu") > 0.2e9
        assert labels_under(samples, f"Labelled.For{colour.title()}") == {
            "colour": colour, "span_id": said[f"span.{colour}"], "trace_id": said[f"trace.{colour}"],
            "span_name": f"GET /{colour}"}


@pytest.mark.parametrize("version, enabled, said", [(10, 0, ""), (6, 1, "DiagnosticSource 7 or later")])
def test_the_hook_does_no_harm_where_it_cannot_work(tmp_path, version, enabled, said):
    result = run(command("totals", HOST, version, ["collect", 0], {
        "DOTNET_STARTUP_HOOKS": HOOK, "CORECLR_ENABLE_PROFILING": enabled}), cwd=tmp_path)
    assert result.returncode == 3 and said in result.stderr and len(result.stderr.splitlines()) == enabled


@pytest.mark.parametrize("target", [NATIVE, f"{HOST}-musl"])
def test_each_source_and_its_precedence(tmp_path, target):
    with Receiver() as server:
        said, lines = totals(tmp_path, target, "labels", 0.2, JITUNWIND_SERVER=server.url,
                             JITUNWIND_LABELS="region:eu, team = a:b ,region=us")
    samples = server.samples("process_cpu")
    assert said == {"loaded": "True", "active": "1"}
    assert (server.pushes[0].labels["region"], server.pushes[0].labels["team"]) == ("eu", "a:b")
    assert labels_under(samples, "Labelled.ForAll") == {"build": "7", "role": "thread", "outer": "1", "inner": "2"}
    assert labels_under(samples, "Labelled.ForNobody") == {"build": "7", "role": "process"}
    odd = labels_under(samples, "Labelled.ForOdd")
    assert (odd["long"], odd["a_b"], odd["_name__"], len(odd)) == ("é" * 1024, "\ufffd\ufffd", "mine", 20)
    assert under(samples, "Labelled.WhilePaused") == []
    for cause in ("region is given twice", "over 2048 bytes", "cannot be a label's name", "over 22 labels"):
        assert sum(cause in line for line in lines) == 1, lines


def test_the_library_does_nothing_without_the_agent(tmp_path):
    assert totals(tmp_path, NATIVE, "labels", 0, CORECLR_ENABLE_PROFILING=0) == ({"loaded": "False", "active": "0"}, [])


def test_the_package_holds_the_library():
    (package,) = (BUILD / "managed").glob("Jitunwind.*.nupkg")
    assert zipfile.ZipFile(package).read("lib/net6.0/Jitunwind.dll") == HOOK.read_bytes()


def test_credentials_from_code(tmp_path):
    with Receiver() as server:
        totals(tmp_path, NATIVE, "credentials", 0.2, JITUNWIND_SERVER=server.url, JITUNWIND_TOKEN="old")
    assert server.pushes[-1].headers["authorization"] == "Basic " + base64.b64encode(b"code:from code").decode()


@pytest.mark.parametrize("has_path", [False, True], ids=["no path", "path"])
@pytest.mark.parametrize("target", TARGETS)
def test_pyroscopes_package_and_files(tmp_path, target, has_path):
    """With the old deployment's LD_PRELOAD and LD_LIBRARY_PATH, and with neither."""
    folder = shutil.copytree(BUILD / target / "lib/jitunwind/pyroscope", tmp_path / "pyroscope")
    musl = BUILD / target / "musl"
    loader = {"LD_LIBRARY_PATH": f"{folder}:{musl}", "LD_PRELOAD": ":".join(map(str, [
        folder / "Pyroscope.Linux.ApiWrapper.x64.so", *musl.glob("shim.so")]))} if has_path else {}
    with Receiver() as server:
        said, lines = totals(tmp_path, target, "package", 0.2, PYROSCOPE_APPLICATION_NAME="shop", **loader,
                             **as_pyroscope(target, server, folder))
    samples = server.samples("process_cpu")
    assert said == {"version": "1.7.3", "ready": "1"} and len(lines) == 1 and "over 2048 bytes" in lines[0]
    assert server.pushes[-1].headers["authorization"] == "Bearer from-the-package"
    assert server.pushes[-1].labels["service_name"] == "shop"
    assert labels_under(samples, "Package.Tagged") == {
        "city": "Zürich", "long": "x" * 2048, **{f"key{i}": str(i) for i in range(17)},
        "span_id": "0102030405060708", "trace_id": "a0a1a2a3a4a5a6a7b0b1b2b3b4b5b6b7"}
    assert labels_under(samples, "Package.Guarded") == {}
    assert labels_under(samples, "Package.OldStyle") == {"age": "old", "span_id": "0102030405060708"}


def test_the_wrapper_leaves_other_programs_alone():
    for libc in ("gnu", "musl"):
        wrapper = BUILD / f"{HOST}-{libc}/lib/jitunwind/pyroscope/Pyroscope.Linux.ApiWrapper.x64.so"
        result = run(["sh", "-c", "sh -c 'echo fine'"], env={**os.environ, "LD_PRELOAD": str(wrapper)})
        assert (result.returncode, result.stdout, result.stderr) == (0, "fine\n", "")


@pytest.mark.parametrize("target", [NATIVE, f"{HOST}-musl"])
def test_switching_types_off_and_on(tmp_path, target):
    with Receiver() as server:
        said, lines = totals(tmp_path, target, "toggles", 1, JITUNWIND_PROFILES="all", JITUNWIND_PERIOD=1,
                             **as_pyroscope(target, server))
    assert lines == []
    assert under(server.samples("process_cpu") + server.samples("wall"), "Package.WhilePaused") == []
    assert total(under(server.samples("process_cpu"), "Package.Resumed"), "cpu") == pytest.approx(
        float(said["cpu.Resumed"]), rel=0.05)


@everywhere
def test_beside_a_tracer_that_rewrites_methods(tmp_path, arch):
    agent = BUILD / f"{arch}-gnu/lib/libjitunwind-agent.so"
    said, lines = totals(
        tmp_path, f"{arch}-gnu", "requests", 0.03, CORECLR_PROFILER="{00000000-0000-0000-0000-000000000001}",
        CORECLR_PROFILER_PATH=BUILD / f"{arch}-gnu/tests/tracer.so", CORECLR_ENABLE_NOTIFICATION_PROFILERS=1,
        CORECLR_NOTIFICATION_PROFILERS=f"{agent}={{606450BE-00B2-4AF0-82F2-96F3876D3445}};", DOTNET_STARTUP_HOOKS=HOOK,
        JITUNWIND_PROFILES="cpu,alloc,heap,lock,exception", JITUNWIND_OUTPUT="%t.pb.gz", JITUNWIND_PERIOD=1800)
    red = under(read(tmp_path / "cpu.pb.gz"), "Labelled.ForRed")
    assert (lines, said["recompiled"]) == ([], "1")
    assert labels_under(red, "Labelled.ForRed")["span_id"] == said["span.red"]
    assert total(under(red, "Program.Spin"), "cpu") > max(0.2e9, 0.8 * total(red, "cpu"))
