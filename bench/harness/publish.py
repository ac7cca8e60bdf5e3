"""Writes the results into the manual's pages, between the HTML comments that mark their place."""

from __future__ import annotations

from typing import Any

from . import chart, dropin, overhead, report
from .places import ROOT

BEGIN, END = "<!-- from `make bench PARTS=publish` -->\n", "<!-- end of results -->\n"


def fill(page: str, content: str) -> None:
    path = ROOT / page
    before, rest = path.read_text().split(BEGIN)
    path.write_text(f"{before}{BEGIN}\n{content}\n{END}{rest.split(END)[1]}")


def publish(results: dict[str, Any]) -> None:
    """Updates each page, but only if every part of the benchmark that it shows has been measured."""
    if {"speed", "instructions", "bounds", "differential", "accuracy"} <= results.keys():
        fill("README.md", report.headline(results))
        fill("docs/benchmark.md", report.markdown(results))
        (ROOT / "docs/chart.svg").write_text(chart.svg(results))
    if "overhead" in results:
        fill("docs/overhead.md", overhead.markdown(results["overhead"]))
    if "dropin" in results:
        fill("docs/dropin.md", dropin.markdown(results["dropin"]))
