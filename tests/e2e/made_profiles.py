"""Writes pprof files with labels, times, lines and inlined calls, and reads the tables of `report` and of pprof."""

import gzip
import re
from typing import NamedTuple

from commands import message
from support import pprof

SECOND = 10**9


class Frame(NamedTuple):
    name: str
    file: str = ""
    line: int = 0
    library: str = ""
    is_inlined: bool = False


class Sample(NamedTuple):
    stack: list  # frames or names, from the root
    value: int
    labels: dict = {}
    at: float | None = None  # seconds from the start
    lasting: float = 0


class Numbers(dict):
    """Gives each new key the next number."""

    def __init__(self, first):
        self.first = first

    def __missing__(self, key):
        self[key] = self.first + len(self)
        return self[key]


def locations_of(stack):
    """An inlined frame shares its caller's location, in which the innermost frame comes first."""
    locations = []
    for frame in (Frame(frame) if isinstance(frame, str) else frame for frame in stack):
        locations.append((frame, *locations.pop()) if frame.is_inlined else (frame,))
    return reversed(locations)


def write_samples(path, samples, kind=("work", "count"), seconds=0, start=1_700_000_000):
    text, libraries, functions, locations = Numbers(0), Numbers(1), Numbers(1), Numbers(1)
    assert text[""] == 0

    def labels_of(sample):
        for name, values in sample.labels.items():
            for value in values if isinstance(values, list) else [values]:
                yield message((1, text[name]), (2, text[value]) if isinstance(value, str) else (3, value))
        for name, time in [("time", sample.at), ("duration", sample.lasting or None)]:
            if time is not None:
                yield message((1, text[name]), (3, round(time * 1e6)), (4, text["microseconds"]))

    fields = [(1, message((1, text[kind[0]]), (2, text[kind[1]]))), (9, start * SECOND), (10, int(seconds * SECOND)),
              (11, message((1, text[kind[0]]), (2, text[kind[1]])))]
    fields += [(2, message(*((1, locations[frames]) for frames in locations_of(sample.stack)), (2, sample.value),
                           *((3, label) for label in labels_of(sample)))) for sample in samples]
    fields += [(4, message((1, number), (2, libraries[frames[0].library] if frames[0].library else 0),
                           *((4, message((1, functions[frame.name, frame.file]), (2, frame.line)))
                             for frame in frames)))
               for frames, number in locations.items()]
    fields += [(5, message((1, number), (2, text[name]), (4, text[file])))
               for (name, file), number in functions.items()]
    fields += [(3, message((1, number), (2, number << 32), (3, number + 1 << 32), (5, text[name])))
               for name, number in libraries.items()]
    path.write_bytes(gzip.compress(message(*fields, *((6, word.encode()) for word in text)), 1))
    return path


def methods_in(text):
    """Each method's self and total, or their changes, from a table of plain counts. Rows of zeros are left out."""
    rows = re.findall(r"^ *([-+]?[\d.]+) +\S+% +([-+]?[\d.]+) +\S+%  (?: *[\d.]+ +[\d.]+  )?(.*)$", text, re.M)
    return {re.sub(r" \(\S*inline\)$", "", name): (float(own), float(total)) for own, total, name in rows
            if float(own) or float(total)}


def methods_by_pprof(*arguments, cwd):
    text = pprof("-top", "-nodefraction=0", "-symbolize=none", *arguments, cwd=cwd).stdout
    return methods_in(re.sub(r"(?m)^( *\S+ +\S+%) +\S+%", r"\1", text))


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]
