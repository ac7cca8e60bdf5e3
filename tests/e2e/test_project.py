"""The linters, the demo and the docs."""

import re

import pytest

from support import BUILD, ROOT, pprof, run


@pytest.mark.parametrize("check", ["format", "tidy", "shell", "python"])
def test_lint(check):
    result = run([ROOT / "tools/lint", check])
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_demo_shows_three_views_of_one_sample():
    result = run([ROOT / "bench/demo/run"])
    assert result.returncode == 0, result.stderr
    blocks = re.findall(r"^(.*): \d+ frames?\n((?:    .*\n)*)", result.stdout, re.MULTILINE)
    views = {name: re.findall(r"Shop!Program\.(\w+)", frames) for name, frames in blocks}
    truth = ["Tax", "PriceItem", "PriceOrder", "ServeCustomers", "Main"]
    assert views["jitunwind"] == truth
    assert views["frame pointers"] == truth[:1] + truth[2:]
    assert views["stock unw_step"][:1] == truth[:1]
    assert "Shop!Program.ServeCustomers" in pprof("-top", "demo.pb.gz", cwd=BUILD).stdout


def test_the_manual_lists_every_setting_with_its_default():
    source = (ROOT / "agent/settings.c").read_text()
    manual = (ROOT / "docs/agent.md").read_text()
    assert re.findall(r"^\| `JITUNWIND_(\w+)` \| `(.*?)` \|", manual, re.MULTILINE) == \
        re.findall(r'\{PREFIX "(\w+)", "(.*?)"', source) != []
