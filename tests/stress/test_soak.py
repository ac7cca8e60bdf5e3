"""Every storm at once, for a long time."""

import os
import re

import pytest

from hosts import IS_FULL, NATIVE, agents_lines, assemblies, growth, hostile, memory, stays_flat
from receiver import Receiver
from support import HOST, TARGETS
from test_hosts import STORMS

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))


@pytest.mark.skipif(not IS_FULL, reason="`make stress` runs it")
@pytest.mark.parametrize("target", TARGETS)
def test_soak(tmp_path, figure, target):
    """As in production: a window every period, to a folder, and on this machine's architecture to a server too."""
    with Receiver(lambda *_: (200, "")) as server:
        status, lines, _ = hostile(tmp_path, target, "+".join(STORMS), 60 * MINUTES, timeout=60 * MINUTES + 900,
                                   JITUNWIND_LOG="info", JITUNWIND_OUTPUT=None, JITUNWIND_FOLDER=tmp_path / "windows",
                                   JITUNWIND_SERVER=server.url if target.startswith(HOST) else None,
                                   no_proxy="*")
    (tmp_path / "output").write_text("\n".join(lines))
    assert status == 3 and "done" in lines, lines
    (walks,) = (int(number) for line in agents_lines(lines) for number in re.findall(r"(\d+) stacks were", line))
    sizes = memory(lines)
    figure(f"{walks:,} stacks walked; kB {sizes}; {assemblies(lines)[-1]} assemblies; "
           f"grew {growth(lines, 0):.0f} kB")
    assert walks >= 100 * 60 * MINUTES
    assert stays_flat(lines, 0)


def test_the_bound_on_growth_catches_a_leak(tmp_path):
    status, lines, _ = hostile(tmp_path, NATIVE, "locks+locks+leak", 5)
    assert status == 3 and not stays_flat(lines, 0)


def test_the_bound_on_growth_sees_a_leak_through_noise():
    def readings(growth_a_reading):
        return [f"memory {30000 + growth_a_reading * i + 3000 * (i % 5)} after 0 assemblies" for i in range(20)]

    assert stays_flat(readings(0), 0) and not stays_flat(readings(300), 0)
