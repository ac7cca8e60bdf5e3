"""The registry and the cache under ThreadSanitizer."""

from support import BUILD, HOST, run


def test_no_race_and_no_stale_rule_with_signals_inside_writers():
    # ThreadSanitizer knows only some layouts of the address space.
    result = run(["setarch", "--addr-no-randomize", BUILD / f"{HOST}-gnu-tsan/tests/races"])
    assert (result.returncode, result.stdout, result.stderr) == (0, "0 stale\n", "")
