"""`explain`, against binutils and against code whose rules are known."""

import re

import pytest

from commands import everywhere, jitunwind, output, scenarios
from support import ARCHITECTURES, HOST, check

# The second function's CFI is off by 16 after its first instruction. The third has none.
SOURCES = {
    "aarch64": ("sub sp, sp, #32", "add sp, sp, #32", 32, "cfa=sp+32 ra=lr", "cfa=sp+48 ra=lr"),
    "x86_64": ("sub $32, %rsp", "add $32, %rsp", 40, "cfa=rsp+40 ra@-8", "cfa=rsp+56 ra@-8"),
}


def library(folder, arch):
    grow, shrink, size, *_ = SOURCES[arch]
    source = ""
    for name, error in [("right", 0), ("_ZN4shop5wrongEv", 16), ("bare", None)]:
        lines = [f".globl {name}", f".type {name}, %function", f"{name}:", ".cfi_startproc", grow,
                 f".cfi_def_cfa_offset {size + (error or 0)}", shrink, f".cfi_def_cfa_offset {size - 32}", "ret",
                 ".cfi_endproc", f".size {name}, . - {name}"]
        source += "".join(line + "\n" for line in lines if error is not None or not line.startswith(".cfi"))
    check(f"{arch}-linux-gnu-gcc", "-shared", "-nostdlib", "-x", "assembler", "-", "-o", folder / "a.so", input=source)
    return folder / "a.so"


def rows(listing):
    """The mark, address, instruction and two rules."""
    return [(mark, int(address, 16), *re.split(r"  +", rest))
            for mark, address, rest in re.findall(r"^([ ~!]) +([0-9a-f]+)  (.*)$", listing, re.MULTILINE)]


@everywhere
@pytest.mark.parametrize("subject", ARCHITECTURES)
def test_it_marks_wrong_cfi_in_either_architectures_file(tmp_path, arch, subject):
    path = library(tmp_path, subject)
    true, false = SOURCES[subject][3:]
    right, wrong, bare = (rows(output("explain", path, name, arch=arch)) for name in ("right", "wrong", "bare"))
    assert [row[2].split()[0] for row in right] == ["sub", "add", "ret"]
    assert [row[0] + row[4] for row in right] == [" same"] * 3 and right[1][3] == true
    assert [row[0] for row in wrong] == [" ", "!", " "] and wrong[1][3:] == (false, true)
    assert bare[1][3:] == ("-", true)
    everything = output("explain", "--conflicts", path, arch=arch)
    assert rows(everything) == [wrong[1]] and everything.startswith("shop::wrong at ")
    assert everything.endswith("9 instructions: 1 in conflict (!), 3 not checked\n")


@pytest.mark.parametrize("subject", ARCHITECTURES)
def test_a_stripped_library_has_the_functions_and_frames_that_readelf_finds(subject):
    path = scenarios(subject).parent / "libSystem.Native.so"
    frames = check("readelf", "--debug-dump=frames-interp,no-follow-links", path)
    ranges = {(int(start, 16), int(end, 16)) for start, end in re.findall(r"pc=(\w+)\.\.(\w+)", frames)
              if start != end}
    listed = {(int(start, 16), int(start, 16) + int(size))
              for start, size, *_ in map(str.split, output("explain", "--list", path).splitlines())}
    assert listed >= ranges and len(ranges) > 200
    stated = {address: rule.split()[0] for _, address, _, rule, _ in rows(output("explain", path))}
    expected = {int(address, 16): "cfa=" + cfa.replace("x29", "fp")
                for address, cfa in re.findall(r"^(0{8}\w{8}) (\w+\+\d+) ", frames, re.MULTILINE)}
    assert {address: stated[address] for address in expected.keys() & stated.keys()}.items() <= expected.items()
    assert len(expected.keys() & stated.keys()) > 500
    start, end = max(ranges, key=lambda span: span[1] - span[0])
    assert rows(output("explain", path, f"libSystem.Native.so+{end - 1:#x}"))[0][1] == start


@everywhere
@pytest.mark.parametrize("subject", ARCHITECTURES)
@pytest.mark.parametrize("version", [8, 10])
def test_a_ready_to_run_method_by_name(arch, subject, version):
    """A string keeps its length 8 bytes in."""
    path = scenarios(subject, version).parent / "System.Private.CoreLib.dll"
    listing = output("explain", path, "System.String.get_Length", arch=arch)
    assert listing.startswith("System!String.get_Length at ")
    assert (".xdata" if subject == "aarch64" else "UNWIND_INFO") in listing.splitlines()[1]
    instructions = [row[2] for row in rows(listing)]
    assert {"ldr w0, [x0, #8]", "mov eax, dword ptr [rdi + 8]"} & set(instructions) and instructions[-1] == "ret"
    assert all(row[0] == " " and row[3].startswith("cfa=") for row in rows(listing))


@pytest.mark.parametrize("subject", ARCHITECTURES)
def test_the_compilers_rules_and_analysis_do_not_conflict(subject):
    listing = output("explain", "-c", scenarios(subject).parent / "System.Private.CoreLib.dll", "System.Guid.")
    assert int(re.fullmatch(r"(\d+) instructions: 0 in conflict \(!\), 0 not checked\n", listing)[1]) > 1000


@pytest.mark.parametrize("name, size, method, cause", [
    ("scenarios.runtimeconfig.json", None, [], "neither an ELF file, a ReadyToRun image nor a jitdump"),
    ("scenarios.dll", None, [], "no ReadyToRun code"),
    ("System.Linq.dll", 100, [], "cut short"),
    ("System.Linq.dll", 2000, [], "cut short"),
    ("libSystem.Native.so", 30, [], "cut short"),
    ("libSystem.Native.so", 30000, [], "cut short"),
    ("System.Linq.dll", None, ["Nowhere.Nothing"], 'no function that matches "Nowhere.Nothing"'),
    ("System.Linq.dll", None, ["0x1"], 'no function that matches "0x1"'),
])
def test_a_bad_file_or_method_gets_its_cause(tmp_path, name, size, method, cause):
    (tmp_path / name).write_bytes((scenarios(HOST).parent / name).read_bytes()[:size])
    result = jitunwind("explain", tmp_path / name, *method)
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr
