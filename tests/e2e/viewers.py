"""Reading our files with other people's tools: the Firefox Profiler's own reader, speedscope's schema, and csv."""

import contextlib
import csv
import json
import os
import tempfile
import time

import jsonschema

from support import BUILD, TIMEOUT, run

READER = BUILD / "firefox-reader/package/dist/profiler-cli.js"


@contextlib.contextmanager
def firefox(path):
    """Gives a function that puts a question to Mozilla's reader. The reader runs as a daemon until the block ends."""
    with tempfile.TemporaryDirectory() as folder:
        def call(*arguments):
            return run(["node", READER, *map(str, arguments)], env={**os.environ, "PROFILER_CLI_SESSION_DIR": folder})

        def ask(*arguments):
            result = call(*arguments, "--json")
            assert result.returncode == 0, result.stdout + result.stderr
            return json.loads(result.stdout)

        try:
            # `load` waits only half a second for the daemon, which on a busy machine is then still starting.
            loaded = call("load", path)
            deadline = time.monotonic() + TIMEOUT
            if "did not become ready" in loaded.stderr:
                while "Selected thread" not in call("status").stdout:
                    assert time.monotonic() < deadline
            else:
                assert loaded.returncode == 0, loaded.stdout + loaded.stderr
            yield ask
        finally:
            call("stop", "--all")


def firefox_threads(ask):
    return {thread["name"]: thread for thread in ask("thread", "list")["threads"]}


def firefox_self(ask, thread):
    """Each function's own weight in one thread, where that is not 0."""
    functions = ask("thread", "functions", "--thread", thread["threadHandle"], "--limit", 0)["functions"]
    return {function["nameWithLibrary"]: function["selfSamples"] for function in functions if function["selfSamples"]}


def firefox_markers(ask, name):
    return [marker for marker in ask("profile", "markers", "--search", name, "--limit", 0)["markers"]
            if marker["name"] == name]


def speedscope(path):
    """The frames, and for each profile's name its samples, as pairs of a stack of names and a weight."""
    document = json.loads(path.read_text())
    jsonschema.validate(document, json.loads((BUILD / "speedscope/file-format-schema.json").read_text()))
    frames = document["shared"]["frames"]
    assert all(profile["endValue"] == sum(profile["weights"]) for profile in document["profiles"])
    return frames, {profile["name"]: [(tuple(frames[frame]["name"] for frame in stack), weight)
                                      for stack, weight in zip(profile["samples"], profile["weights"], strict=True)]
                    for profile in document["profiles"]}


def rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
