"""The lock-free protocols under spin, with loads and stores reordered as ARM allows."""

import re

import pytest

from support import ROOT, check

FOLDER = ROOT / "tests/model"
MODELS = ["registry", "borrowing", "invalidation", "entries"]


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


def test_the_models_have_the_sources_barriers():
    def orders(name):
        return len(re.findall("memory_order_(?:acquire|release|seq_cst)", (ROOT / "libjitunwind" / name).read_text()))

    # The index's release and acquire are elsewhere, and two of the models share the writer's fence.
    assert orders("registry/readers.c") == len(barriers("registry")) - 2 + len(barriers("borrowing")) - 1
    assert orders("walk/cache.c") + orders("walk/cache.h") == len(barriers("invalidation")) + len(barriers("entries"))
