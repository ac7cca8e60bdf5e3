"""Times the page in Chromium, on made-up profiles. `make bench-page` runs it, and docs/page.md has the method."""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .browser import start_browser
from .places import BUILD, HOST, output_of, target
from .provenance import describe
from .synthetic import distinct_stacks, write_profile

COUNTS, SECONDS, DEPTHS, RUNS = [100_000, 1_000_000], 600, range(15, 35), 5

# Each action is a script, and each starts from the view that the one before it left.
ACTIONS = {
    "Zoom in": "const {left, top} = byId('graph').getBoundingClientRect();"
               "byId('graph').dispatchEvent(new MouseEvent('click', {clientX: left + 5, clientY: top + 130}));",
    "Zoom out": "byId('reset').click();",
    "Search": "byId('search').value = 'layer9.method3'; byId('search').dispatchEvent(new Event('input'));",
    "Select a range": "byId('from').value = 100; byId('from').dispatchEvent(new Event('change'));",
    "Callers": "byId('hottest').firstChild.click();",
}
# A task that is queued from an animation frame runs once that frame has been painted.
TIMED = """const byId = id => document.getElementById(id), before = location.hash, start = performance.now();
%s
const finish = () => arguments[0](location.hash === before ? null : performance.now() - start);
requestAnimationFrame(() => setTimeout(finish));
"""


def one_visit(browser: Any, page: Path) -> dict[str, float]:
    """Returns the milliseconds that each step took. Opening counts from the start of the navigation."""
    browser.get("about:blank")
    browser.get(page.as_uri())
    times = {"Open": browser.execute_async_script(
        "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))")}
    for name, script in ACTIONS.items():
        times[name] = browser.execute_async_script(TIMED % script)
        assert times[name] is not None, f"{name} did not change the view"
    return times


def measure(browser: Any, count: int, folder: Path) -> dict[str, str]:
    saved = write_profile(folder / "made-up.pb", distinct_stacks(count, SECONDS, DEPTHS), seconds=SECONDS)
    page, start = folder / "page.html", time.monotonic()
    output_of([str(BUILD / target(HOST) / "bin/jitunwind"), "report", str(saved), "-o", str(page)])
    row = {"Distinct stacks": f"{count:,}", "Convert": f"{time.monotonic() - start:.1f} s",
           "Page": f"{page.stat().st_size / 1e6:.1f} MB"}
    visits = [one_visit(browser, page) for _ in range(RUNS)]
    row["Merged"] = "yes" if "merged" in browser.find_element("id", "notes").text else "no"
    return row | {name: f"{statistics.median(visit[name] for visit in visits):.0f} ms" for name in visits[0]}


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, start_browser(1400, 800) as browser:
        rows = [measure(browser, count, Path(folder)) for count in list(map(int, sys.argv[1:])) or COUNTS]
        print(f"Chromium {browser.capabilities['browserVersion']} on {describe([HOST])['CPU']}; median of {RUNS}\n")
    for cells in [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]:
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
