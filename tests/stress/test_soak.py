"""Every storm at once, for a long time."""

import os
import re

import pytest

from hosts import IS_FULL, agents_lines, assemblies, growth, hostile, memory, runtimes_own_leak
from receiver import Receiver
from support import ARCHITECTURES, HOST
from test_hosts import STORMS

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))


@pytest.mark.skipif(not IS_FULL, reason="`make stress` runs it")
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_soak(tmp_path, figure, arch):
    """As in production: a window every period, to a folder, and on this machine's architecture to a server too."""
    leak = runtimes_own_leak(tmp_path)
    with Receiver(lambda *_: (200, "")) as server:
        status, lines, _ = hostile(tmp_path, f"{arch}-gnu", "+".join(STORMS), 60 * MINUTES, timeout=60 * MINUTES + 900,
                                   JITUNWIND_LOG="info", JITUNWIND_OUTPUT=None, JITUNWIND_FOLDER=tmp_path / "windows",
                                   JITUNWIND_SERVER=server.url if arch == HOST else None, no_proxy="*")
    (tmp_path / "output").write_text("\n".join(lines))
    assert status == 3 and "done" in lines, lines
    (walks,) = (int(number) for line in agents_lines(lines) for number in re.findall(r"(\d+) stacks were", line))
    sizes = memory(lines)
    figure(f"{walks:,} stacks walked; kB {sizes}; {assemblies(lines)[-1]} assemblies at {leak:.2f} kB; "
           f"grew {growth(lines, leak):.0f} kB")
    assert walks >= 100 * 60 * MINUTES
    assert growth(lines, leak) < 0.05 * max(sizes[5:10])
