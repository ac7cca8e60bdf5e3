"""Profiles the web workload under load from loopback, and draws docs/flame-graph.svg."""

from __future__ import annotations

import http.client
import json
import subprocess
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .chart import text
from .places import BUILD, HOST, ROOT, app, output_of, target

SECONDS = 60
WIDTH, TOP, ROW, NARROWEST, CHARACTER = 1000, 34, 14, 4, 6.1
MANAGED, NATIVE, RUNTIME = "hsl(32,92%,{}%)", "hsl(207,62%,{}%)", "hsl(220,8%,{}%)"
Stacks = list[tuple[list[int], int]]


def load(port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        connection.request("GET", "/orders/3000")
        connection.request("POST", "/total", connection.getresponse().read(), {"Content-Type": "application/json"})
        connection.getresponse().read()


def record() -> Any:
    command, saved = str(BUILD / target(HOST) / "bin/jitunwind"), str(BUILD / "flame-graph.pb.gz")
    converted = BUILD / "flame-graph.speedscope.json"
    with subprocess.Popen([command, "record", "-o", saved, app("web", HOST, 10) / "web"], cwd=app("web", HOST, 10),
                          stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout
            load(int(service.stdout.readline().rsplit(b":", 1)[1]))
        finally:
            service.terminate()
    output_of([command, "report", saved, "-o", str(converted)])
    return json.loads(converted.read_text())


def box(frame: dict[str, str], x: float, y: int, width: float) -> str:
    name = frame["name"]
    colour = NATIVE if "file" in frame else RUNTIME if name.startswith("[") else MANAGED
    label, room = name.split("!", 1)[-1], int((width - 4) / CHARACTER)
    label = label if len(label) <= room else label[:room - 1] + "…"
    return (f'<rect x="{x:.1f}" y="{y}" width="{width - 1:.1f}" height="{ROW - 1}" '
            f'fill="{colour.format(68 + zlib.crc32(name.encode()) % 11)}"/>'
            + (text(x + 3, y + ROW - 4, label) if room >= 4 else ""))


def boxes(stacks: Stacks, depth: int, x: float, scale: float) -> Iterator[tuple[int, float, int, float]]:
    """Yields the frame, left edge, depth and width of each box that is wide enough to draw, widest first."""
    callees: dict[int, Stacks] = defaultdict(list)
    for frames, weight in stacks:
        if len(frames) > depth:
            callees[frames[depth]].append((frames, weight))
    widths = {frame: scale * sum(weight for _, weight in group) for frame, group in callees.items()}
    for frame in sorted(widths, key=lambda frame: -widths[frame]):
        if widths[frame] >= NARROWEST:
            yield frame, x, depth, widths[frame]
            yield from boxes(callees[frame], depth + 1, x, scale)
        x += widths[frame]


def svg(document: Any) -> str:
    profile, frames = document["profiles"][0], document["shared"]["frames"]
    placed = list(boxes(list(zip(profile["samples"], profile["weights"])), 0, 10, (WIDTH - 20) / profile["endValue"]))
    height = TOP + ROW * (max(depth for _, _, depth, _ in placed) + 2)
    title = (f"An ASP.NET Core service on {HOST} .NET 10: {profile['endValue'] / 1e9:.0f} s of CPU time. "
             "Managed frames are orange, and native ones blue.")
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
                      'font-family="monospace" font-size="10" fill="#16191d">',
                      f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
                      text(10, 21, title, 'font-family="sans-serif" font-size="13"'),
                      *(box(frames[frame], x, TOP + depth * ROW, width) for frame, x, depth, width in placed),
                      "</svg>\n"])


if __name__ == "__main__":
    (ROOT / "docs/flame-graph.svg").write_text(svg(record()))
