"""Usage: seeds.py FOLDER ARM64_IMAGE X64_IMAGE

Writes first inputs for each fuzzer to FOLDER/NAME: pieces of two real ReadyToRun images and of an ELF file, and
well-formed examples of the other formats.
"""

from __future__ import annotations

import gzip
import platform
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

FUNCTIONS = 60
PE_POINTER, EXCEPTION_DIRECTORY, DIRECTORIES, SECTIONS, SECTION_SIZE = 0x3c, 160, 136, 264, 40
INFO_ADDRESS = 0x20000
FRAMES = bytes.fromhex("10000000 00000000 017a5200 01781001 1b0c0708"
                       "14000000 18000000 e4fffeff 40000000 00 410e10 8602 0000")


class Image:
    def __init__(self, path: str, entry_words: int) -> None:
        self.file = Path(path).read_bytes()
        self.folder = Path(path).parent
        self.header = struct.unpack_from("I", self.file, PE_POINTER)[0]
        self.sections = [struct.unpack_from("I4xI", self.file, self.header + SECTIONS + SECTION_SIZE * number + 12)
                         for number in range(struct.unpack_from("H", self.file, self.header + 6)[0])]
        self.table = self.at(*struct.unpack_from("II", self.file, self.header + EXCEPTION_DIRECTORY))
        entries = list(struct.iter_unpack(f"{entry_words}I", self.table))
        self.entries = entries[::len(entries) // FUNCTIONS]

    def at(self, rva: int, size: int) -> bytes:
        start, offset = max(section for section in self.sections if section[0] <= rva)
        return self.file[offset + rva - start:][:size]


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("IIQ", kind, 16 + len(body), 0) + body


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2, len(content)]) + content


def pprof() -> bytes:
    """Two sample types, a labelled sample, a mapping, and locations with two lines and with none."""
    return b"".join(field(number, content) for number, content in [
        (1, bytes.fromhex("0801 1002")), (1, bytes.fromhex("0803 1004")),
        (2, bytes.fromhex("0a020102 12020109 1a0408011002")), (3, bytes.fromhex("0801 1010 1840 2805")),
        (4, bytes.fromhex("0801 22020801 22020801")), (4, bytes.fromhex("0802 1001 1820")),
        (5, bytes.fromhex("0801 1005")),
        *((6, word) for word in [b"", b"samples", b"count", b"cpu", b"nanoseconds", b"/A<b>"])])


def timed_pprof() -> bytes:
    """The same with a start, a sample that has a time and a thread, a source file and a pause."""
    return pprof() + bytes.fromhex("4880808080808080801050ff7f c23e0808051009180920 01") + b"".join(
        field(number, content) for number, content in [
            (2, bytes.fromhex("0a0103 12020109 1a06080618052008 1a06080718632008 1a0408091002 1a0408021803")),
            (4, bytes.fromhex("0803 220408021007 22020801")), (5, bytes.fromhex("0802 1001 2005")),
            *((6, word) for word in [b"time", b"duration", b"microseconds", b"thread_id"])])


def runtime_tables() -> Iterator[bytes]:
    """Memory as fuzz/runtime_tables.c lays it out, with each kind of table in turn."""
    def memory(*parts: tuple[int, list[int]]) -> bytes:
        content = bytearray(b"CORINFO_HELP_UNDEF\0CORINFO_HELP_READYTORUN_NEW\0CORINFO_HELP_BOX\0".ljust(0x2000, b"\0"))
        for offset, words in parts:
            struct.pack_into(f"{len(words)}Q", content, offset, *words)
        return bytes(content)

    first, unused, name, code = (INFO_ADDRESS + offset for offset in (0, 19, 47, 0x200))
    yield memory((0x400, [name, code] * 64), (0x900, [name, name, INFO_ADDRESS + 0xc00] * 12),
                 (0xc00, [0, code, name, 1]))
    yield memory((0x400, [first, unused] + [name] * 126), (0x900, [0, 0, 1, code]), (0x1800, [code] + [1 << 40] * 9),
                 (0x1400, [INFO_ADDRESS + 0x900, INFO_ADDRESS + 0x1800]))
    yield memory((0, [INFO_ADDRESS, INFO_ADDRESS + 0x400]), (0x1f8, [6]),
                 (0x400, [0, code, code + 64, INFO_ADDRESS + 0x500]),
                 (0x500, [code, code + 64, 2, 0, 0, INFO_ADDRESS + 0x600]),
                 (0x600, [0, 0, code, code + 64, code, INFO_ADDRESS + 0x700]), (0x700, [1 << 28]))


def seeds(arm64: Image, x64: Image) -> Iterator[tuple[str, bytes]]:
    """Where a fuzzer serves both architectures, the input's length chooses one."""
    for begin, info in arm64.entries:
        yield "analysis", arm64.at(begin, 256)
        yield "arm64_xdata", arm64.at(info, 48)
    for begin, end, info in x64.entries:
        yield "analysis", x64.at(begin, min(end - begin, 400) | 1)
        yield "x64_unwind_info", x64.at(info, 48) + x64.at(end - 16, 16)
        yield "walker", x64.at(begin, 128) + bytes([0, 9, 0]) + bytes([1, 8, 0]) * 32 + bytes([0, 40, 0]) * 64
    for image, entry in [(arm64, struct.pack("II", 8, 200)), (x64, struct.pack("III", 8, 72, 200))]:
        header = struct.pack("Q64x32xI", INFO_ADDRESS + 72, 1) + entry
        info = bytes.fromhex("1000200881e4e4e4" if image is arm64 else "0101010001300000")
        yield "code_header", header.ljust(200, b"\0") + info + b"\0" * (image is arm64)
        yield "function_table", (entry.ljust(200, b"\0") + info)[:24 + (image is arm64)]
        yield "ready_to_run", image.file[image.header + DIRECTORIES:][:600]
        for small in ("System.Runtime.Serialization.Primitives.dll", "libSystem.Net.Security.Native.so"):
            yield "image", (image.folder / small).read_bytes()
        yield "symbol_table", (image.folder / "libSystem.Net.Security.Native.so").read_bytes()
    load = struct.pack("2I3Q", 0, 0, 4096, 4096, 4) + bytes(8) + b"name\0" + bytes.fromhex("c0035fd6")
    yield "image", b"DTiJ" + struct.pack("3I24x", 1, 40, 183) + b"".join(
        struct.pack("2IQ", kind, 16 + len(body), 0) + body
        for kind, body in [(4, struct.pack("3Q", len(FRAMES), 0, 0) + FRAMES), (0, load)])
    yield "pprof", pprof()
    yield "pprof", timed_pprof()
    yield "pprof", gzip.compress(pprof(), mtime=0)
    status = b"jitunwind stream 4".ljust(24, b"\0") + b"app".ljust(256, b"\0") + bytes(16 + 9 * 8 + 6 * 32)
    yield "stream", b"".join(struct.pack("2I", kind, len(content)) + content for kind, content in [
        (0, status), (1, b"1\0route\0"), (2, struct.pack("3qIi", 1 << 60, 5, 5, 1, 0)), (3, timed_pprof()),
        (6, pprof())])
    # Symbols at 96, their names at 144, and a hash table of either kind at 64 or 152.
    for hash_tag, table in [(4, 64), (0x6ffffef5, 152)]:
        dynamic = struct.pack("8Q", 6, 96, 5, 144, hash_tag, table, 0, 0)
        symbols = bytes(24) + struct.pack("IBBHQQ", 1, 18, 0, 1, 0, 32)
        yield "loaded_library", (dynamic + struct.pack("2I24x", 1, 2) + symbols + b"\0name\0\0\0"
                                 + struct.pack("6I", 1, 1, 0, 0, 1, 1) + bytes.fromhex("e8f0ffffff c0035fd6"))
    yield "folded", b"\xef\xbb\xbf# note\r\nmain;a b;c 12\r\nmain;d\t1.5\n"
    yield "pattern", rb"(?i)[jit compiler]|(?:\d+?\<[^\]\w[:alpha:]-])"
    yield "folded", "main;work 3\n".encode("utf-16")
    yield "gperftools", (struct.pack("<12Q", 0, 3, 0, 10000, 0, 200, 2, 0x401100, 0x401200, 0, 1, 0)
                         + b"00400000-00402000 r-xp 00000000 00:00 1 /srv/app\n")
    yield from (("runtime_tables", seed) for seed in runtime_tables())
    yield "eh_frame", FRAMES
    yield "eh_frame", bytes.fromhex("410e10 8602 430d06 0a 0c0708 0b 0f03767806 1006027600")
    yield "elf_headers", Path(sys.executable).read_bytes()[64:1024]
    yield "jitdump", b"".join([
        struct.pack("4I24x", 0x4a695444, 1, 40, 62 if platform.machine() == "x86_64" else 183),
        record(4, struct.pack("3Q", len(FRAMES) + 20, 20, 0) + FRAMES + bytes(20)),
        record(0, struct.pack("5Q", 0, 0x10000, 0x10000, 64, 0) + b"name\0"),
        record(1, struct.pack("6Q", 0, 0, 0x10000, 0x10020, 64, 0)), record(2, bytes(8))])
    yield "perf_map", b"10000 40 JS:*first a.js:1\n0x10020\t40 second\r\n20000 8"
    yield "perf_map", b"10000 40 $global::process_main\n10040 40 $a:b/0\n"
    name = "Größe\U0001f600\0".encode("utf-16-le")
    yield "event", struct.pack("<IIHQQ", 1, 0, 0, 102400, 2) + name + struct.pack("<IQQ", 0, 0x10000, 24) + bytes(2)
    yield "event", struct.pack("<IHQ", 0, 0, 2) + name + struct.pack("<3Q", 0x10000, 24, 8)
    yield "event", struct.pack("<BHd", 0, 0, 1e6)
    for number in range(80):
        for value in ["'Info'", "99", "true", "cpu, heap", "a/%p-%t.folded", "https://u:p@[::1]:4040/a/",
                      "1h 2.5m", "00:01:30", "1.5GB", "a.b:é, 9-c=d;e='f,g' h=i", '{"X-Key": "a\\u00e9"}']:
            yield "settings", bytes([number]) + value.encode()


def nibbles(*numbers: int) -> bytes:
    """The runtime's encoding of numbers in debug information. A negative one stands for a method's id."""
    values: list[int] = []
    for number in numbers:
        digits = [int(digit) for digit in f"{abs(number):o}"]
        values += [-number] + [0] * 15 if number < 0 else [8 + digit for digit in digits[:-1]] + digits[-1:]
    return bytes(low | high << 4 for low, high in zip(values[::2], values[1::2] + [0]))


def source_seeds(lines: Path) -> Iterator[tuple[str, bytes]]:
    yield "pdb", (lines / "lines.pdb").read_bytes()
    for name in ("lines.dll", "embedded.dll"):
        yield "assembly", (lines / name).read_bytes()
    for name in ("A!B.<>c__DisplayClass0_0<C>.<<D>b__0>d.MoveNext", "A.<<Main>$>g__B|0_0", "A`2+B[C[,],D`1[E]][]"):
        yield "source_names", name.encode()
    # Method 8 has method 12 inlined into it, from native offset 4.
    rich = nibbles(2, 1, -8, 2, 2, 0, -12, 8, 3, 0, 4, 2, 4, 0)
    for version, bounds in [(8, nibbles(2, 0, 1, 0, 4, 3, 0)), (10, nibbles(2, 2, 2) + bytes([0x20, 0x70]))]:
        yield "debug_info", (bytes([version, 9, 3]) + bytes(32 if version == 8 else 40) + struct.pack("I", len(rich))
                             + rich + nibbles(len(bounds), 0) + bounds)
    bounds = nibbles(1, 1, 2) + bytes([0x60])
    yield "debug_info", bytes([11, 9]) + nibbles(0, len(bounds), 0, 0, 0, len(rich), 0) + bounds + rich


def main() -> None:
    folder, arm64, x64, lines = sys.argv[1:]
    for number, (name, seed) in enumerate([*seeds(Image(arm64, 2), Image(x64, 3)), *source_seeds(Path(lines))]):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        Path(folder, name, f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
