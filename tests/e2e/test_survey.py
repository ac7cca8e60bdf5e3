"""The library's parts against other implementations, over all the code of real libraries."""

import os
import re

import pytest

from harness.places import app
from support import ARCHITECTURES, BUILD, HOST, ROOT, check

everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)


def survey(arch, name, libraries=None, stride=1):
    """The failures, and how many places were checked and passed over."""
    libraries = libraries or ["libc.so.6", "libm.so.6", "libstdc++.so.6", app("stepped", arch, 10) / "libcoreclr.so"]
    output = check(ROOT / "tools/run", f"{arch}-gnu", BUILD / f"{arch}-gnu/tests/survey", name, stride, *libraries)
    counts = re.findall(r"^\S+: (\d+) checked, (\d+) passed over", output, re.MULTILINE)
    assert len(counts) == len(libraries) and all(int(checked) > 1000 for checked, _ in counts), output
    failures = [line for line in output.splitlines() if " checked, " not in line]
    return failures, sum(int(checked) for checked, _ in counts), sum(int(passed) for _, passed in counts)


@everywhere
def test_every_row_of_cfi_unwinds_as_libunwinds_does(figure, arch):
    failures, checked, passed_over = survey(arch, "cfi")
    figure(f"{checked:,} places, and {passed_over} that a rule cannot describe")
    assert failures[:20] == [] and passed_over < checked / 1000


@everywhere
def test_the_quick_decoder_agrees_with_capstone(figure, arch):
    failures, checked, passed_over = survey(arch, "decoder")
    figure(f"{checked:,} instructions, and {passed_over:,} left to capstone")
    assert failures[:20] == [] and passed_over < checked / 50


@everywhere
def test_the_cheap_confirmation_gives_the_full_checks_rule_at_every_call_site(figure, arch):
    failures, checked, doubted = survey(arch, "call-sites")
    figure(f"{checked:,} call sites, of which {doubted:,} needed the full check")
    assert failures[:20] == [] and doubted < checked / 20


@everywhere
def test_right_cfi_is_never_overruled_and_late_cfi_is(arch):
    stride = 1 if arch == HOST or os.environ.get("THOROUGH") else 5
    assert survey(arch, "data-stands", ["libstdc++.so.6"], stride)[0][:20] == []
    # CoreCLR has assembly with wrong CFI, and on ARM64 its compiler describes a prologue only at its end.
    assert survey(arch, "data-stands", [app("stepped", arch, 10) / "libcoreclr.so"], 31)[0] != []
