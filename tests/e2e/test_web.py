"""An ASP.NET Core service under load from loopback."""

import http.client
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (ARCHITECTURES, HOST, TIMEOUT, command, count, cpu_of_children, describe, entries, only_if_thorough,
                     read_folded, sampled)

LOAD_SECONDS = 20


def request(connection, method, path, body=None):
    connection.request(method, path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, response.read()


def shop(port, seconds):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    end = time.monotonic() + seconds
    while True:
        status, orders = request(connection, "GET", "/orders/200")
        assert status == 200
        assert request(connection, "POST", "/total", orders) == (200, b"12500.00")
        assert request(connection, "GET", "/fail")[0] == 500
        if time.monotonic() >= end:
            return


def is_unnamed(frame):
    return frame == "[unloaded code]" or re.fullmatch("0x[0-9a-f]+", frame)


@pytest.mark.parametrize("version", [8, 10])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_service(tmp_path, figure, arch, version):
    only_if_thorough(arch, version)
    # With signals at every instruction an emulated walk takes milliseconds, and the start takes minutes.
    is_slow = arch != HOST and bool(os.environ.get("THOROUGH"))
    settings = {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded", "JITUNWIND_HZ": 25 if is_slow else 250}
    before = cpu_of_children()
    with subprocess.Popen(command("web", arch, version, [], settings, is_slow), cwd=tmp_path, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            port = int(process.stdout.readline().rsplit(":", 1)[1])
            shop(port, 0)
            with ThreadPoolExecutor() as clients:
                list(clients.map(shop, [port] * 2, [LOAD_SECONDS] * 2))
            process.terminate()
            assert (process.communicate(timeout=TIMEOUT)[1], process.returncode) == ("", 0)
        finally:
            process.kill()

    stacks = read_folded(tmp_path / "cpu.folded")
    assert sum(stacks.values()) / settings["JITUNWIND_HZ"] == pytest.approx(cpu_of_children() - before, rel=0.03)
    stacks = sampled(stacks)
    roots = entries(stacks)
    total = sum(stacks.values())

    def is_whole(stack):
        return stack[stack[0] == "[garbage collector]"] in roots | {"[async]"}

    whole = count(stacks, is_whole)
    figure(f"{whole} of {total} reach the entry")
    assert count(stacks, lambda stack: any("Kestrel" in frame for frame in stack)) > 500
    assert whole >= 0.99 * total, describe(stacks, lambda stack: not is_whole(stack))

    # A stub jumps on, so a "stub" that has called something is a method without a name.
    def lacks_a_name(stack):
        callers = [frame for frame, callee in zip(stack, stack[1:]) if "!" in callee]
        return any(map(is_unnamed, stack)) or "[runtime stub]" in callers

    assert count(stacks, lacks_a_name) == 0, describe(stacks, lacks_a_name)
