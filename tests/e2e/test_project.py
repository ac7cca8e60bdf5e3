"""The linters, the demo and the docs."""

import re

import pytest

from support import BUILD, ROOT, pprof, run


@pytest.mark.parametrize("check", ["format", "tidy", "analyzer", "shell", "python", "javascript"])
def test_lint(check):
    result = run([ROOT / "tools/lint", check], timeout=3600)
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
    table, idle = (ROOT / "agent/settings/table.c").read_text().split("idle_settings")
    rows = re.findall(r'^    \{(?:"(\w+)"|NULL), (?:"(\w+)"|NULL), (?:"(.*?)"|NULL),', table, re.MULTILINE)
    cell = r"\| (?:`(\w+)` )?"
    listed = re.findall(f"^{cell * 3}\\|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert listed == rows and len(rows) == table.count("parse_")
    migration = (ROOT / "docs/pyroscope.md").read_text().split("have no effect:")[1]
    assert re.findall(r"`(\w+)`", migration) == re.findall(r'"(\w+)"', idle) != []
