"""The cookbook's example: `report` takes a real service from one slow request to the line that causes it."""

import itertools
import os
import re
import signal
import subprocess
import time
import urllib.request

from commands import everywhere, output, record
from harness.places import app
from made_profiles import SECOND, words
from profiles import parse
from support import HOST, ROOT, only_if_thorough, only_in_a_thorough_run

CAUSE = "Catalog.Refresh"


def request_until_refreshed(url, seconds):
    """Returns when the slowest request began and ended. The service counts from before it printed its address."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(f"{url}/quote/1").read()
    ready = time.time()
    requests = []
    while not requests or requests[-1][0] < ready + seconds:
        start = time.time()
        opener.open(f"{url}/quote/100000").read()
        requests.append((start, time.time()))
        time.sleep(0.02)
    return max(requests, key=lambda request: request[1] - request[0])


def recorded_stall(folder, arch, seconds):
    """Writes run-cpu.pb.gz and run-wall.pb.gz. Returns the stall's range by the client's clock, as `report` counts."""
    program = [app("shop", arch, 10) / "shop", "--urls", "http://127.0.0.1:0", "--refresh", seconds * 2 // 3]
    with subprocess.Popen(record(arch, folder, "-t", "cpu,wall", "-o", "run.pb.gz", program=program), cwd=folder,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                          start_new_session=True) as process:
        try:
            stall = request_until_refreshed(process.stdout.readline().strip(), seconds)
        finally:
            os.kill(process.pid, signal.SIGTERM)
    start = parse((folder / "run-cpu.pb.gz").read_bytes()).time_nanos / SECOND
    return [round(moment - start, 3) for moment in stall]


def first_row(text, title):
    return next(after for line, after in itertools.pairwise(words(text)) if title in line)


def check_that_the_range_shows_the_cause(tmp_path, arch, seconds):
    start, end = recorded_stall(tmp_path, arch, seconds)

    def report(kind, *options):
        path = tmp_path / f"run-{kind}.pb.gz"
        return output("report", path, "--from", start, "--to", end, *options, arch=arch, cwd=ROOT)

    assert first_row(report("cpu"), "METHOD").endswith(CAUSE)
    assert first_row(report("wall"), "NEAREST APPLICATION METHOD").split()[3] == CAUSE
    assert first_row(report("cpu", "--callers", "Refresh"), "CALLED BY").endswith("Catalog.Quote")
    assert re.search(r"% +\d+ +while \(index < count", report("cpu", "--lines", "Refresh", "-n", 2))


@everywhere
def test_the_range_of_a_stall_shows_its_cause(tmp_path, arch):
    only_if_thorough(arch)
    check_that_the_range_shows_the_cause(tmp_path, arch, 3)


def test_one_stall_is_found_in_a_whole_minute(tmp_path):
    only_in_a_thorough_run("takes a minute")
    check_that_the_range_shows_the_cause(tmp_path, HOST, 60)
