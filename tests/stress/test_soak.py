"""Every storm at once, for a long time."""

import os
import re

import pytest

from hosts import IS_FULL, agents_lines, hostile, memory
from support import ARCHITECTURES
from test_hosts import STORMS

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))


@pytest.mark.skipif(not IS_FULL, reason="`make stress` runs it")
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_soak(tmp_path, figure, arch):
    status, lines, _ = hostile(tmp_path, f"{arch}-gnu", "+".join(STORMS), 60 * MINUTES, timeout=60 * MINUTES + 600,
                               JITUNWIND_LOG="info", JITUNWIND_MAX_MEGABYTES=8)
    (tmp_path / "output").write_text("\n".join(lines))
    assert status == 3 and "done" in lines, lines
    (walks,) = (int(number) for line in agents_lines(lines) for number in re.findall(r"(\d+) stacks were", line))
    sizes = memory(lines)
    figure(f"{walks:,} stacks walked; kB {sizes}")
    assert walks >= 100 * 60 * MINUTES
    assert min(sizes[-5:]) < 1.05 * max(sizes[5:10])
