"""`check`, against compilers' CFI with seeded faults, and against code that is known to be right."""

import json
import random
import re
import struct

import pytest

from commands import everywhere, jitunwind, scenarios
from harness import generated
from harness.places import debian, tool
from support import ARCHITECTURES, HOST, check

subjects = pytest.mark.parametrize("subject", ARCHITECTURES)

# A frame of 32 bytes. CFA_OFFSET is to be filled in.
FUNCTIONS = {
    "aarch64": "stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset CFA_OFFSET; .cfi_offset 29, -32; .cfi_offset 30, -24;"
               "cbz x0, 1f; bl elsewhere; 1: ldp x29, x30, [sp], 32; .cfi_def_cfa_offset 0; b elsewhere",
    "x86_64": "sub $24, %rsp; .cfi_def_cfa_offset CFA_OFFSET; test %edi, %edi; je 1f; call elsewhere@PLT;"
              "add $24, %rsp; .cfi_remember_state; .cfi_def_cfa_offset 8; jmp elsewhere@PLT; .cfi_restore_state;"
              "1: add $24, %rsp; .cfi_def_cfa_offset 8; ret",
}


def assemble(folder, arch, offset, *options, first_line=""):
    body = FUNCTIONS[arch].replace("CFA_OFFSET", str(offset))
    source = f"{first_line}\n.globl f\n.type f, %function\nf: .cfi_startproc; {body}; .cfi_endproc\n.size f, . - f\n"
    path = folder / f"{offset}.out"
    check(tool(arch, "gcc"), *options, "-nostdlib", "-x", "assembler", "-", "-o", path, input=source)
    return path


def results(*paths, arch=HOST):
    result = jitunwind("check", "--json", *paths, arch=arch)
    files = json.loads(result.stdout)["files"]
    assert result.returncode == int(any("error" in file or file["conflicts"] for file in files)), result.stderr
    return files


def in_conflict(file):
    return {function["name"] or function["address"] for function in file["functions"] if function["conflicts"]}


@subjects
@pytest.mark.parametrize("options, first_line", [
    (["-shared"], ""), (["-c"], ""), (["-shared"], ".cfi_sections .debug_frame"),
    (["-c"], ".cfi_sections .debug_frame"), (["-shared", "-gz"], ".cfi_sections .debug_frame\n" + "".join(
        f"g{number}: .cfi_startproc; ret; .cfi_endproc\n" for number in range(20)))], ids=range(5))
def test_each_kind_of_elf_file(tmp_path, subject, options, first_line):
    right, wrong = results(*(assemble(tmp_path, subject, size, *options, first_line=first_line) for size in (32, 48)))
    assert (right["conflicts"], right["without_rule"], right["unproved"], right["arch"]) == (0, 0, 0, subject)
    assert right["instructions"] >= 5 and in_conflict(wrong) == {"f"}
    assert wrong["functions"][0]["faults"][0]["cause"] == "the CFA is wrong"


@everywhere
def test_the_text_names_the_function_and_the_false_rule(tmp_path, arch):
    result = jitunwind("check", assemble(tmp_path, "aarch64", 48, "-c"), arch=arch)
    assert result.returncode == 1 and re.search(r": f at 0x\w+:\n +\+0x4, 3 instructions: the CFA is wrong in "
                                                r'"cfa=sp\+48 .*\n.*: 3 of 5 instructions in conflict', result.stdout)


@subjects
def test_a_jitdump(tmp_path, subject):
    """A linked file's .eh_frame counts from its own place, so the linker is told to put it where a JIT would."""
    def record(kind, body):
        return struct.pack("2IQ", kind, 16 + len(body), 0) + body

    dump = b"DTiJ" + struct.pack("3I24x", 1, 40, {"aarch64": 183, "x86_64": 62}[subject])
    (tmp_path / "script").write_text("SECTIONS { . = 4096; .text : { *(.text) } . = ALIGN(8);"
                                     " .eh_frame : { *(.eh_frame) }"
                                     " /DISCARD/ : { *(.note*) } } elsewhere = 0;")
    for name, size in [(b"right", 32), (b"wrong", 48)]:
        path = assemble(tmp_path, subject, size, "-static", "-T", tmp_path / "script")
        code, frames = ((check(tool(subject, "objcopy"), "-O", "binary", "-j", section, path, tmp_path / "part"),
                         (tmp_path / "part").read_bytes())[1] for section in (".text", ".eh_frame"))
        dump += record(4, struct.pack("3Q", len(frames), 0, 0) + frames)
        dump += record(0, struct.pack("8x4Q", 4096, 4096, len(code), 0) + name + b"\0" + code)
    dump += record(0, struct.pack("8x4Q", 4096, 4096, len(code), 0) + b"bare\0" + code)
    (tmp_path / "jit.dump").write_bytes(dump + record(0, bytes(100))[:50])
    (file,) = results(tmp_path / "jit.dump")
    assert in_conflict(file) == {"wrong"} and 3 * file["without_rule"] == file["instructions"]


def mutations(line, rest):
    """False forms of one directive. Each changes a rule that some instruction depends on."""
    if found := re.fullmatch(r"(\t\.cfi_def_cfa(?:_offset | \d+, ))(\d+)", line):
        yield from (f"{found[1]}{int(found[2]) + error}" for error in (8, 16))
        yield from [""] * line.startswith("\t.cfi_def_cfa_offset")
    elif found := re.fullmatch(r"(\t\.cfi_offset (\d+), )(-\d+)", line):
        yield f"{found[1]}{int(found[3]) + 8}" if int(found[3]) < -16 else f"{found[1]}{int(found[3]) - 8}"
        yield from [""] * (found[2] == "30" and "\tbl\t" in rest.split("\n.L")[0])
    elif line == "\t.cfi_restore_state" and "\t.cfi_restore_state" not in rest:
        yield ""


def mutate(function, chance):
    lines = function.split("\n")
    # The last of several directives in a row is the one that holds.
    choices = [(number, false) for number, line in enumerate(lines)
               if not ("def_cfa" in line and "def_cfa" in lines[number + 1])
               for false in mutations(line, "\n".join(lines[number + 1:]))]
    if choices:
        number, lines[number] = chance.choice(choices)
    return "\n".join(lines)


@subjects
@pytest.mark.parametrize("build", ["gcc-O0", "gcc-O2", "gcc-O3", "gcc-hardened"])
def test_every_seeded_fault_is_found(tmp_path, figure, subject, build):
    source = generated.compile_c(subject, build, tmp_path, "-S", "-fno-reorder-blocks-and-partition").read_text()
    parts = re.split(r"(?ms)^(f\d+:$.*?\.cfi_endproc)", source)
    faults = 0
    for seed in range(21):
        chance = random.Random(seed)
        changed = [mutate(part, chance) if seed and index % 2 else part for index, part in enumerate(parts)]
        seeded = {part.split(":")[0] for part, before in zip(changed, parts) if part != before}
        check(tool(subject, "as"), "-o", tmp_path / "seeded.o", input="".join(changed))
        found = in_conflict(results(tmp_path / "seeded.o")[0])
        assert found == seeded, [(a, b) for part, before in zip(changed, parts) if part.split(":")[0] in found ^ seeded
                                 for a, b in zip(before.split("\n"), part.split("\n")) if a != b]
        faults += len(seeded)
    figure(f"{faults} faults")
    assert faults > 500


@pytest.mark.parametrize("lines, cause", [
    ("str x19, [sp, -16]!; .cfi_def_cfa_offset 16; mov x19, x1; ldr x19, [sp], 16", "x19 has been overwritten"),
    ("stp x29, x30, [sp, -16]!; .cfi_def_cfa 29, 16; ldp x29, x30, [sp], 16; .cfi_def_cfa sp, 0", "the CFA is wrong"),
    ("stp d8, d9, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 72, -8; ldp d8, d9, [sp], 16",
     "d8 is not in its slot"),
])
def test_registers_that_the_rule_misplaces(tmp_path, lines, cause):
    check(tool("aarch64", "as"), "-o", tmp_path / "a.o",
          input=f".cfi_startproc; {lines}; .cfi_def_cfa_offset 0; ret; .cfi_endproc\n")
    assert [fault["cause"] for fault in results(tmp_path / "a.o")[0]["functions"][0]["faults"]] == [cause]


@subjects
def test_debians_libraries_and_the_runtimes_own_image(subject):
    """On x86-64, glibc's __mpn_addmul_1 and __mpn_submul_1 do push two registers with no word in their CFI."""
    libc, *others = results(debian(subject) / f"lib/{subject}-linux-gnu/libc.so.6",
                            debian(subject) / f"usr/lib/{subject}-linux-gnu/libstdc++.so.6",
                            scenarios(subject).parent / "System.Linq.dll")
    assert [file["conflicts"] for file in others] == [0, 0]
    assert all(file["instructions"] > 20 * (file["without_rule"] + file["unproved"]) for file in (libc, *others))
    for address in in_conflict(libc):
        listing = check("objdump", "-d", f"--start-address={address}", f"--stop-address={int(address, 16) + 2}",
                        libc["path"])
        rows = check("readelf", "-wF", libc["path"]).split(f"pc={int(address, 16):016x}")[1].split("\n\n")[0]
        assert subject == "x86_64" and listing.count("push") == 2 and "rsp+16" not in rows


def test_a_file_that_cannot_be_read_fails_and_the_rest_are_checked(tmp_path):
    (tmp_path / "notes").write_text("words")
    missing, notes, right = results(tmp_path / "missing", tmp_path / "notes", assemble(tmp_path, HOST, 32, "-c"))
    assert "No such file" in missing["error"] and "neither" in notes["error"] and right["instructions"] > 0
    assert jitunwind("check").returncode == 2
