"""The lock-free protocols under spin, with loads and stores reordered as ARM allows."""

import re

import pytest

from support import ROOT, check

FOLDER = ROOT / "tests/model"
MODELS = ["registry", "borrowing", "invalidation", "entries"]
SOURCES = "".join((ROOT / "libjitunwind" / name).read_text() for name in [
    "registry/readers.c", "registry/registry.c", "api/index.c", "walk/cache.h", "walk/cache.c"])


def barriers(model):
    return re.findall(r"\w+", re.search(r"mtype = {(.*?)}", (FOLDER / f"{model}.pml").read_text(), re.DOTALL)[1])[1:]


def errors(tmp_path, model, without):
    check("spin", f"-DWITHOUT={without}", "-a", FOLDER / f"{model}.pml", cwd=tmp_path)
    check("gcc", "-w", "-DSAFETY", "-o", "pan", "pan.c", cwd=tmp_path)
    output = check("./pan", "-w20", cwd=tmp_path)
    assert "too small" not in output and "invalid array index" not in output
    count = int(re.search(r"errors: (\d+)", output)[1])
    assert count == 0 or "assertion violated" in output
    return count


@pytest.mark.parametrize("model", MODELS)
def test_the_protocol_holds_and_needs_every_barrier(tmp_path, model):
    assert errors(tmp_path, model, "nothing") == 0
    assert [name for name in barriers(model) if errors(tmp_path, model, name) == 0] == []


def disagreements(sources):
    """Compares the models with the atomics under the comments that end with "Model: NAME"."""
    expected, found = set(), set()
    for model in MODELS:
        text = (FOLDER / f"{model}.pml").read_text()
        fences = {name: kind for kind, name in re.findall(r"(\w+)_fence\(BARRIER\((\w+)\)", text)}
        # A barrier that is part of a load or a store has its order at the end of its name.
        expected |= {(name, name in fences, fences.get(name, name.split("_")[-1]).replace("full", "seq_cst"))
                     for name in barriers(model)}
    pattern = r"(?:Model:[\s*]+(\w+)\. \*/[^;/]*?)?(atomic_\w+)\([^;]*?memory_order_(\w+)\)"
    for name, function, order in re.findall(pattern, sources):
        if name or order != "relaxed":
            found.add((name, function == "atomic_thread_fence", order))
    return expected ^ found


def test_every_barrier_is_in_both_the_models_and_the_sources():
    assert disagreements(SOURCES) == set()


def test_a_weakened_or_unnamed_barrier_would_be_seen():
    for match in re.finditer("memory_order_(?:acquire|release|seq_cst)|Model:(?!\")", SOURCES):
        assert disagreements(f"{SOURCES[:match.start()]}memory_order_relaxed{SOURCES[match.end():]}"), match
