"""Draws the headline results as an SVG chart: accuracy on ARM64, and the time of a warm walk."""

from __future__ import annotations

import math
from html import escape
from typing import Any

from .launch import JIT
from .speed import HEADLINES

ROW, TOP, LABELS, BARS, GAP = 26, 62, 240, 260, 70
COLOURS = {"right": "#2b7bba", "incomplete": "#c4c9ce", "wrong": "#d95f02", "crashed": "#222222"}
DECADES = 4


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str, height: int = 16) -> str:
    return f'<rect x="{x:.1f}" y="{y - height + 3:.0f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def share_right(counts: dict[str, int]) -> float:
    return counts.get("right", 0) / sum(counts.values())


def accuracy_bar(y: int, counts: dict[str, int]) -> list[str]:
    shapes, x, total = [], float(LABELS), sum(counts.values())
    for verdict, colour in COLOURS.items():
        width = BARS * counts.get(verdict, 0) / total
        shapes += [bar(x, y, width, colour)] if width else []
        x += width
    return shapes + [text(x + 6, y, f"{math.floor(1000 * share_right(counts)) / 10:g}%")]


def time_bar(y: int, cell: dict[str, Any]) -> list[str]:
    x = LABELS + BARS + GAP
    if "per_frame" not in cell:
        return [text(x, y, cell.get("fault", ""))]
    width = BARS * max(math.log10(cell["per_frame"] * 2), 0.02) / DECADES
    return [bar(x, y, width, "#5d6b78"), text(x + width + 6, y, f"{cell['per_frame']:,.1f}")]


def svg(results: dict[str, Any]) -> str:
    contestants = results["accuracy"]["aarch64"]["unwinders"]
    times = results["speed"]["nanoseconds"][str(HEADLINES[0])]
    bold = 'font-weight="bold"'
    shapes = [text(LABELS, 20, "JIT stacks at every instruction, ARM64", bold),
              text(LABELS + BARS + GAP, 20, f"Nanoseconds a frame, {results['machine']}", bold),
              text(LABELS + BARS + GAP, 40, "warm, JIT frames, logarithmic scale")]
    for x, (verdict, colour) in zip((0, 52, 146, 210), COLOURS.items()):
        shapes += [bar(LABELS + x, 37, 9, colour, 9), text(LABELS + x + 13, 40, verdict)]
    ranked = sorted(contestants, key=lambda name: -share_right(contestants[name][JIT]))
    for row, name in enumerate(ranked):
        y = TOP + 8 + row * ROW
        shapes += [text(LABELS - 10, y, name, 'text-anchor="end"'), *accuracy_bar(y, contestants[name][JIT]),
                   *time_bar(y, times.get(name, {}))]
    width, height = LABELS + 2 * (BARS + GAP) - 20, TOP + ROW * len(ranked)
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
                      'font-family="sans-serif" font-size="12.5" fill="#222222">',
                      f'<rect width="{width}" height="{height}" fill="white"/>', *shapes, "</svg>\n"])
