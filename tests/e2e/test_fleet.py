"""Many replicas of a service that send to one server."""

import gzip
import socket
import threading
import time
from collections import defaultdict
from contextlib import ExitStack

import pytest

from profiles import under
from receiver import Receiver, push_api
from test_export import assert_every_window_once, push_once, service, wait_until

TASK = "cd189a933e5849daa93386466019ab50"


def series_of(body):
    (series,) = push_api.PushRequest.FromString(body).series
    return {label.name: label.value for label in series.labels}, series.samples[0].raw_profile


def test_a_series_names_its_host_and_task_without_asking_anyone(tmp_path):
    with Receiver() as server, socket.create_server(("127.0.0.1", 0)) as metadata:
        assert push_once(
            tmp_path, JITUNWIND_SERVER=server.url, OTEL_SERVICE_NAME="shop", JITUNWIND_LABELS="team=ours",
            ECS_CONTAINER_METADATA_URI_V4=f"http://127.0.0.1:{metadata.getsockname()[1]}/v4/{TASK}-2495160603",
            OTEL_RESOURCE_ATTRIBUTES="service.name=other, service.version=1%2C2,team=theirs") == []
        metadata.setblocking(False)
        with pytest.raises(BlockingIOError):
            metadata.accept()
    expected = {"service_name": "shop", "host.name": socket.gethostname(), "aws.ecs.task.id": TASK,
                "service.version": "1,2", "team": "ours"}
    assert expected.items() <= server.pushes[0].labels.items()


def test_a_429_holds_up_only_its_own_request(tmp_path):
    def refuse_the_first(_, body):
        return (429, "slow down") if body == server.attempts[0] and len(server.pushes) < 3 else None

    with Receiver(refuse_the_first) as server:
        with service(tmp_path, JITUNWIND_SERVER=server.url, JITUNWIND_PROFILES="cpu,exception") as process:
            wait_until(lambda: len(server.pushes) == len(set(server.attempts)) > 3)
    assert "429: slow down" in process.lines[0] and server.attempts.count(server.attempts[0]) > 1


def test_a_request_that_is_over_the_servers_burst_is_split(tmp_path):
    with Receiver(lambda _, body: (429, "over the burst") if len(body) > 500_000 else None) as server:
        with service(tmp_path, scenario=["burst", 1], JITUNWIND_SERVER=server.url,
                     JITUNWIND_PROFILES="cpu,alloc"):
            wait_until(lambda: len(under(server.samples("memory"), "Known.Branch")) == 2400)
    assert len(server.attempts) > len(server.pushes)


class RateLimit:
    """Pyroscope's default: a bucket of 2 MB that fills at 4 MB a second, charged with uncompressed bytes."""

    def __init__(self):
        self.lock, self.tokens, self.time, self.refusals, self.accepted = threading.Lock(), 2e6, time.monotonic(), 0, 0

    def __call__(self, _, body):
        size = len(gzip.decompress(series_of(body)[1]))
        with self.lock:
            before, self.time = self.time, time.monotonic()
            self.tokens = min(2e6, self.tokens + (self.time - before) * 4e6)
            if size > self.tokens:
                self.refusals += 1
                return 429, "push rate limit exceeded"
            self.tokens -= size
            self.accepted += size
            return None


def test_fifty_agents_lose_no_window_to_the_rate_limit(tmp_path, figure):
    """Each sends some 500 KB a period, so together they are far over the burst and at 40% of the rate."""
    def windows():
        by_host = defaultdict(list)
        for push in sorted(server.pushes, key=lambda push: push.start):
            if push.labels["__name__"] == "memory":
                by_host[push.labels["host.name"]].append(push)
        return by_host

    limit = RateLimit()
    with Receiver(limit) as server:
        with ExitStack() as stack:
            processes = [stack.enter_context(service(
                tmp_path, scenario=["replica", 0], JITUNWIND_SERVER=server.url, JITUNWIND_PERIOD=None,
                JITUNWIND_PROFILES="cpu,alloc", OTEL_RESOURCE_ATTRIBUTES=f"host.name={n}")) for n in range(50)]
            start = time.time()
            wait_until(lambda: len(windows()) == 50 and all(
                pushes[-1].start / 1e9 > start + 30 for pushes in windows().values()))
            running = windows()
    figure(f"{len(server.pushes)} uploads, {limit.accepted / 1e6:.0f} MB, {limit.refusals} answered with 429")
    assert [line for process in processes for line in process.lines if "will try a profile again" not in line] == []
    assert limit.accepted > 50 * 1e6
    for pushes in windows().values():
        assert_every_window_once(list({push.start: push for push in pushes}.values()))  # one may come in parts
    # If the ends of periods are uniform, the chance of so many in one second is under one in a billion.
    seconds = [pushes[-1].start // 10**9 % 15 for pushes in running.values()]
    assert max(map(seconds.count, seconds)) < 22
