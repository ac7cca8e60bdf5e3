"""Makes up profiles with times, threads, lines and inlined frames, for the page's tests and its benchmark."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

SECOND = 10**9
START = 1_700_000_000 * SECOND
PERIOD = SECOND // 100
FRAME = re.compile(r"(?P<inlined>inline )?(?P<name>.*?)(?: at (?P<file>\S+):(?P<line>\d+))?", re.S)


class Sample(NamedTuple):
    """A frame is written as `[inline ]NAME[ at FILE:LINE]`, and a name in lower case is native. Times are seconds."""

    frames: tuple[str, ...]
    value: int
    time: float | None = None
    length: float = 0
    thread: str = ""


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    """Encodes a protocol buffer, from pairs of a field's number and its value."""
    return b"".join(varint(tag << 3) + varint(value) if isinstance(value, int)
                    else varint(tag << 3 | 2) + varint(len(value)) + value for tag, value in fields)


class Writer:
    """The field numbers are those of profile/formats/pprof.proto."""

    def __init__(self) -> None:
        self.strings = {"": 0}
        self.locations: dict[tuple[str, ...], bytes] = {}
        self.functions = 0
        self.parts = [message((3, message((1, 1), (5, self.string("/lib/libnative.so")))))]

    def string(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def line(self, frame: str) -> bytes:
        parts = FRAME.fullmatch(frame)
        assert parts
        self.functions += 1
        self.parts.append(message((5, message((1, self.functions), (2, self.string(parts["name"])),
                                              (4, self.string(parts["file"] or ""))))))
        return message((1, self.functions), (2, int(parts["line"] or 0)))

    def location(self, frames: tuple[str, ...]) -> bytes:
        if frames not in self.locations:
            number = len(self.locations) + 1
            lines = [(4, self.line(frame)) for frame in frames]
            self.parts.append(message((4, message((1, number), (2, int(frames[-1].islower())), *lines))))
            self.locations[frames] = varint(number)
        return self.locations[frames]

    def add(self, sample: Sample) -> None:
        locations = []
        frames: tuple[str, ...] = ()
        for frame in reversed(sample.frames):
            frames += (frame,)
            if not frame.startswith("inline "):
                locations.append(self.location(frames))
                frames = ()
        labels = [message((1, self.string("thread_name")), (2, self.string(sample.thread)))] * bool(sample.thread)
        if sample.time is not None:
            labels += [message((1, self.string(name)), (3, round(seconds * 10**6)), (4, self.string("microseconds")))
                       for name, seconds in (("time", sample.time), ("duration", sample.length))]
        self.parts.append(message((2, message((1, b"".join(locations)), (2, sample.value),
                                              *((3, label) for label in labels)))))


def write_profile(path: Path, samples: Iterable[Sample], kind: tuple[str, str] = ("cpu", "nanoseconds"),
                  seconds: float = 0, pauses: Iterable[tuple[float, float]] = ()) -> Path:
    """Writes an uncompressed pprof file. A pause is its start and its length."""
    writer = Writer()
    for sample in samples:
        writer.add(sample)
    for start, length in pauses:
        pause = message((1, round(start * SECOND)), (2, round(length * SECOND)), (3, round(length * SECOND)), (4, 1))
        writer.parts.append(message((1000, pause)))
    head = message((1, message((1, writer.string(kind[0])), (2, writer.string(kind[1])))), (9, START),
                   (10, round(seconds * SECOND)))
    strings = [message((6, text.encode(errors="surrogateescape"))) for text in writer.strings]
    path.write_bytes(b"".join([head, *writer.parts, *strings]))
    return path


def distinct_stacks(count: int, seconds: float, depths: range) -> Iterator[Sample]:
    """Yields one sample of each stack. As in a real program, stacks branch more the further they are from the root."""
    choose = random.Random(1)
    names = [[f"App!App.Services.Layer{depth}.Method{number} at /src/Layer{depth}.cs:{10 + number}"
              for number in range(200)] for depth in range(depths.stop)]
    seen: set[int] = set()
    while len(seen) < count:
        frames = tuple(names[depth][min(199, int(choose.expovariate(3) * (1 + depth / 4)))]
                       for depth in range(choose.choice(depths)))
        if hash(frames) not in seen:
            seen.add(hash(frames))
            yield Sample(frames, PERIOD, choose.uniform(0, seconds - 0.001), thread=f"Worker {choose.randrange(8)}")
