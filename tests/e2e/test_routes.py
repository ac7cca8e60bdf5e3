"""With only the start-up hook, every type of profile names each request by its route."""

import http.client
import json
import subprocess
from collections import Counter

import pytest

from profiles import read
from support import BUILD, HOST, TIMEOUT, command, only_if_thorough
from test_web import request

VALUES = {"cpu": "cpu", "wall": "wall", "alloc": "alloc_space", "heap": "inuse_space", "lock": "lock_count",
          "exception": "exception"}
REQUESTS = [("GET", "/cart"), ("GET", "/orders/7"), ("PUT", "/orders/8"), ("GET", "/shop/search")]


def shares(amounts):
    return {name: amount / sum(amounts.values()) for name, amount in amounts.items()}


@pytest.mark.parametrize("arch, version, tracing", [
    *((HOST, 10, tracing) for tracing in ("none", "logging", "0", "0.1", "1")), (HOST, 8, "none"), (HOST, 8, "0.1"),
    (f"{HOST}-musl", 10, "0.1"), *[("aarch64", 10, "0.1")] * (HOST != "aarch64")])
def test_each_endpoint_has_its_share(tmp_path, figure, arch, version, tracing):
    only_if_thorough(arch)
    kinds = [kind for kind in VALUES if kind != "wall" or arch.startswith(HOST)]
    settings = {"DOTNET_STARTUP_HOOKS": BUILD / "managed/Jitunwind.dll", "JITUNWIND_PROFILES": ",".join(kinds),
                "JITUNWIND_OUTPUT": tmp_path / "%t.pb.gz", "JITUNWIND_PERIOD": "30m", "JITUNWIND_WALL_HZ": 100,
                # With W^X, MVC crashes under QEMU even without the agent.
                "DOTNET_EnableWriteXorExecute": int(arch.startswith(HOST))}
    with subprocess.Popen(command("web", arch, version, ["routes", tracing], settings), cwd=tmp_path, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            port = int(process.stdout.readline().rsplit(":", 1)[1])
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
            answers = {request(connection, method, path) for method, path in REQUESTS * 10}
            totals = json.loads(request(connection, "GET", "/totals")[1])
            process.terminate()
            assert (process.communicate(timeout=TIMEOUT)[1], process.returncode) == ("", 0)
        finally:
            process.kill()

    # The hook must not make ASP.NET Core start activities.
    assert answers == {(200, b""), (200, b"no activity" if tracing == "none" else b"activity")}
    for kind in kinds:
        samples = [sample for sample in read(tmp_path / f"{kind}.pb.gz")
                   if any(frame.endswith("Routes.Work") for frame in sample.stack)
                   and sample.labels.get("thread_state") != "running"]  # such a stack may be a guess
        found = Counter()
        for sample in samples:
            found[sample.labels.get("span_name")] += sample.values[VALUES[kind]]
        prefix = "cpu " if kind == "cpu" else "bytes "
        truth = shares({name.removeprefix(prefix): amount for name, amount in totals.items() if prefix in name})
        # A period may end between a sample and the routing of its request. It cannot do so twice.
        early = [sample for sample in samples if sample.labels.get("span_name") == "GET"]
        assert len({sample.labels.get("span_id") for sample in early}) <= 1
        assert set(found) - {"GET"} == set(truth), kind
        if kind in ("cpu", "alloc", "heap"):
            figure(f"{kind} within {max(abs(shares(found)[name] - truth[name]) for name in truth):.1%}")
            assert {name: shares(found)[name] for name in truth} == pytest.approx(truth, abs=0.05), kind
        assert all(("span_id" in sample.labels) == ("trace_id" in sample.labels) for sample in samples
                   if sample not in early)
