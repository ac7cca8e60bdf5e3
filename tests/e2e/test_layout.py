"""The dependencies between the source's directories, and where the agent keeps its state."""

import re
from pathlib import Path

import pytest

from support import BUILD, HOST, ROOT, check

# A directory may include only those before it. docs/design/life-of-a-sample.md says what each is for.
ORDER = """
    base
    libjitunwind/include libjitunwind/arch libjitunwind/os libjitunwind/formats libjitunwind/analysis
    libjitunwind/check libjitunwind/registry libjitunwind/walk libjitunwind/api libjitunwind/sources
    libjitunwind/libunwind libjitunwind/libunwind/packaged
    profile/model profile/symbols profile/queries profile/formats profile/push
    agent/protocol agent/settings agent/session agent/samplers/stacks agent/samplers/cpu agent/samplers/wall
    agent/samplers/events agent/runtimes/clr agent/runtimes/native agent/outputs agent/entry
    cli/preload cli/support cli/dotnet cli/report cli/collect cli/explain cli/doctor cli
""".split()
SOURCES = [path.relative_to(ROOT) for part in ("base", "libjitunwind", "profile", "agent", "cli")
           for path in (ROOT / part).rglob("*.[ch]")]


def directory_of(path):
    return max((name for name in ORDER if path.is_relative_to(name)), key=len)


def may_include(source, header):
    mine, theirs = directory_of(source), directory_of(header)
    if theirs.startswith("libjitunwind") and not mine.startswith("libjitunwind"):
        return False  # the public header is <jitunwind.h>
    if mine.startswith("cli") and theirs.startswith("agent"):
        return theirs in ("agent/protocol", "agent/settings")
    return ORDER.index(theirs) <= ORDER.index(mine)


def included_by(source):
    roots = [Path(), *[Path("libjitunwind"), Path(f"libjitunwind/arch/{HOST}"), Path("libjitunwind/os/gnu")]
             * source.is_relative_to("libjitunwind")]
    for name in re.findall(r'^#include "(.*)"', (ROOT / source).read_text(), re.MULTILINE):
        yield next(root / name for root in roots if (ROOT / root / name).exists())


def test_a_directory_includes_only_those_before_it():
    assert {directory_of(source) for source in SOURCES} == set(ORDER)
    assert [(str(source), str(header)) for source in SOURCES for header in included_by(source)
            if not may_include(source, header)] == []


@pytest.mark.parametrize("source, header", [
    ("libjitunwind/arch/x64.c", "libjitunwind/analysis/paths.h"), ("profile/push/push.c", "agent/session/agent.h"),
    ("agent/session/worker.c", "libjitunwind/walk/walk.h"), ("cli/record.c", "agent/session/agent.h")])
def test_a_wrong_dependency_would_be_seen(source, header):
    assert not may_include(Path(source), Path(header))


def test_the_agent_has_one_mutable_global():
    """LOG_ONCE keeps a flag for each message. Tables of pointers are writable only while they are relocated."""
    objects = [BUILD / f"obj/{HOST}-gnu" / source.with_suffix(".o") for source in SOURCES
               if source.is_relative_to("agent") and source.suffix == ".c"]
    listing = check("objdump", "-t", *objects)
    symbols = re.findall(r" O \.(?:t?bss|t?data(?!\.rel\.ro))\S*\s+\w+ (?:\.hidden )?(\w+)", listing)
    assert set(symbols) == {"the_agent", "said"}
