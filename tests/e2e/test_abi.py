"""A program built against the released header, which released_abi.h records, must keep working."""

import re

import pytest

from support import BUILD, HOST, ROOT, check, run

HEADER = (ROOT / "libjitunwind/include/jitunwind.h").read_text()
RELEASED = (ROOT / "tests/e2e/released_abi.h").read_text()
LIBRARY = BUILD / f"{HOST}-gnu/lib/libjitunwind.so"
# The version node of each released function that is not in JITUNWIND_0.1.
VERSIONS = {"file_open": "0.2", "file_read": "0.2", "file_close": "0.2", "pin_library": "0.3"}
# Passes each struct that has a struct_size, at its released size.
PROGRAM = """
static int on_frame(void *argument, const struct jitunwind_frame *frame) { return 1; }
int main(void) {
    static const unsigned char bytes[8] = {0xc3};
    struct jitunwind_method method = {sizeof method, bytes, 4};
    struct jitunwind_table table = {sizeof table, bytes + 4, 4};
    struct jitunwind_rule_query query = {sizeof query, JITUNWIND_ARCH_X64, &method};
    struct jitunwind_walk_options options = {sizeof options, .on_frame = on_frame};
    struct jitunwind_code code = {sizeof code};
    struct jitunwind_rule rule = {sizeof rule};
    struct jitunwind_stats stats = {sizeof stats};
    return jitunwind_register(&method) || jitunwind_register_table(&table) || jitunwind_get_stats(&stats) ||
        jitunwind_lookup(bytes, &code, 0, 0) || jitunwind_rule_at(&query, &rule) || stats.tables != 1 ||
        code.function_size != 4 || rule.cfa_offset != 8 || jitunwind_walk(&options) != JITUNWIND_END_TRUNCATED;
}"""


def layout(tmp_path, header):
    """The values, offsets and sizes that a header gives the released names, or None if a prototype clashes."""
    facts = re.findall(r"^ +(JITUNWIND_\w+)", RELEASED, re.MULTILINE)
    for name, body in re.findall(r"^(struct \w+) {(.*?)^};", RELEASED, re.MULTILINE | re.DOTALL):
        fields = [pointer or plain for pointer, plain in re.findall(r"\(\*(\w+)\).*;|(\w+)(?:\[\w+\])?;", body)]
        facts += [fact for field in fields for fact in (f"offsetof({name}, {field})", f"sizeof(({name}){{0}}.{field})")]
        facts += [] if fields[0] == "struct_size" else [f"sizeof({name})"]
    declarations = re.findall(r"^(?:JITUNWIND_API|typedef) [^;]*;", RELEASED, re.MULTILINE)
    prints = "".join(f'printf("%s %ld\\n", "{fact}", (long){fact});' for fact in facts)
    built = run(["gcc", "-x", "c", "-", "-o", tmp_path / "layout"],
                input=f"#include <stdio.h>\n{header}\n{''.join(declarations)}\nint main(void) {{ {prints} }}")
    return run([tmp_path / "layout"]).stdout.splitlines() if built.returncode == 0 else None


def test_the_released_abi_is_kept(tmp_path):
    expected = layout(tmp_path, RELEASED)
    assert len(expected) > 150
    assert layout(tmp_path, HEADER) == expected

    functions = re.findall(r"^JITUNWIND_API .*?jitunwind_(\w+)\(", RELEASED, re.MULTILINE)
    symbols = {f"jitunwind_{name}@@JITUNWIND_{VERSIONS.get(name, '0.1')}" for name in functions}
    assert len(symbols) == 16 and symbols <= set(check("nm", "-D", "--defined-only", "-j", LIBRARY).split())
    assert "soname: [libjitunwind.so.0]" in check("readelf", "-d", LIBRARY)

    check("gcc", "-x", "c", "-", "-x", "none", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", tmp_path / "program",
          input=RELEASED + PROGRAM)
    check(tmp_path / "program")


@pytest.mark.parametrize("old, new", [
    ("    size_t entry_count;", "    int first;\n    size_t entry_count;"),
    ("void **pcs, int max", "void **pcs, long max"),
    ("    JITUNWIND_END_NO_RULE,", "    JITUNWIND_END_NEW, JITUNWIND_END_NO_RULE,"),
    ("    uint64_t value[JITUNWIND_REGISTER_COUNT];", "    uint64_t value[JITUNWIND_REGISTER_COUNT], more;")])
def test_a_break_would_be_seen(tmp_path, old, new):
    assert old in HEADER
    assert layout(tmp_path, HEADER.replace(old, new)) != layout(tmp_path, RELEASED)
