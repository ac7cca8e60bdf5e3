"""The ABI has only grown: the header and the symbols against each earlier version's, from git."""

import re

import pytest

from support import BUILD, HOST, ROOT, run

HEADER, SYMBOLS = "libjitunwind/include/jitunwind.h", "libjitunwind/jitunwind.map"


def at(commit, path):
    return run(["git", "show", f"{commit}:{path}"], cwd=ROOT, check=True).stdout


def releases():
    """The last commit of each earlier version, and the last of this one."""
    changes = run(["git", "log", "--format=%H", "-Gdefine JITUNWIND_VERSION", "--", HEADER], cwd=ROOT).stdout.split()
    if len(changes) < 2:
        pytest.skip("this checkout has no history")
    return ["HEAD", *(f"{commit}^" for commit in changes[:-1])]


def without_comments(source):
    return re.sub(r"/\*.*?\*/", "", source, flags=re.DOTALL)


def layout(tmp_path, header, old):
    """What a header makes of the names in an old one. None if the old declarations clash with it."""
    old = without_comments(old)
    facts = re.findall(r"^ +(JITUNWIND_\w+)", old, re.MULTILINE)
    for name, body in re.findall(r"^(struct \w+) {(.*?)^};", old, re.MULTILINE | re.DOTALL):
        fields = [pointer or plain for pointer, plain in re.findall(r"\(\*(\w+)\).*;|(\w+)(?:\[\w+\])?;", body)]
        facts += [fact for field in fields for fact in (f"offsetof({name}, {field})", f"sizeof(({name}){{0}}.{field})")]
        facts += [] if fields[0] == "struct_size" else [f"sizeof({name})"]
    declarations = re.findall(r"^(?:JITUNWIND_API|typedef) [^;]*;", old, re.MULTILINE)
    prints = "".join(f'printf("%s %ld\\n", "{fact}", (long){fact});' for fact in facts)
    built = run(["gcc", "-x", "c", "-", "-o", tmp_path / "layout"],
                input=f"#include <stdio.h>\n{header}\n{''.join(declarations)}\nint main(void) {{ {prints} }}")
    return run([tmp_path / "layout"]).stdout.splitlines() if built.returncode == 0 else None


def test_structs_constants_and_prototypes_are_kept(tmp_path):
    for release in releases():
        old = at(release, HEADER)
        expected = layout(tmp_path, old, old)
        assert len(expected) > 150
        assert layout(tmp_path, (ROOT / HEADER).read_text(), old) == expected


@pytest.mark.parametrize("old, new", [
    ("    size_t entry_count;", "    int first;\n    size_t entry_count;"),
    ("void **pcs, int max", "void **pcs, long max"),
    ("    JITUNWIND_END_NO_RULE,", "    JITUNWIND_END_NEW, JITUNWIND_END_NO_RULE,"),
    ("    uint64_t value[JITUNWIND_REGISTER_COUNT];", "    uint64_t value[JITUNWIND_REGISTER_COUNT], more;")])
def test_a_break_would_be_seen(tmp_path, old, new):
    header = (ROOT / HEADER).read_text()
    assert layout(tmp_path, header.replace(old, new), header) != layout(tmp_path, header, header)


def test_symbols_keep_their_versions_and_the_soname():
    library = BUILD / f"{HOST}-gnu/lib/libjitunwind.so"
    symbols = set(run(["nm", "-D", "--defined-only", "-j", library]).stdout.split())
    assert "soname: [libjitunwind.so.0]" in run(["readelf", "-d", library]).stdout
    for release in releases():
        versions = re.findall(r"(JITUNWIND_[\d.]+) {(.*?)}", at(release, SYMBOLS), re.DOTALL)
        assert {f"{name}@@{version}" for version, body in versions
                for name in re.findall(r"jitunwind_\w+", body)} <= symbols
