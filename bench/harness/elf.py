"""Reads ELF files for the harness, and strips their CFI."""

from __future__ import annotations

import functools
import shutil
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from .places import Refusal

MACHINES = {"EM_AARCH64": "aarch64", "EM_X86_64": "x86_64"}
UNWIND_SECTIONS = (".eh_frame", ".eh_frame_hdr", ".debug_frame")


def target_of(program: Path) -> str:
    """Returns a program's architecture, followed by "-musl" if that is its C library."""
    try:
        with program.open("rb") as stream:
            file = ELFFile(stream)
            loaders = [segment.get_interp_name() for segment in file.iter_segments("PT_INTERP")]
            arch = MACHINES.get(file["e_machine"]) if file.elfclass == 64 else None
    except OSError as error:
        raise Refusal(f"cannot read {program}: {error.strerror}") from error
    except ELFError as error:
        raise Refusal(f"{program} is not an ELF executable. For a script, name its interpreter first.") from error
    if not arch:
        raise Refusal(f"{program} is for neither ARM64 nor x86-64.")
    if not loaders:
        raise Refusal(f"{program} is not a dynamically linked executable, so the stepper cannot be loaded into it.")
    return f"{arch}-musl" if "musl" in loaders[0] else arch


def needed(path: Path) -> list[str]:
    with path.open("rb") as stream:
        return [tag.needed for segment in ELFFile(stream).iter_segments("PT_DYNAMIC")
                for tag in segment.iter_tags("DT_NEEDED")]


def copy(source: Path, destination: Path, strips_cfi: bool) -> None:
    """Copies an ELF file. With strips_cfi, the copy has zeros in place of its CFI, and no program header for it."""
    shutil.copy(source, destination)
    with source.open("rb") as stream, destination.open("r+b") as output:
        file = ELFFile(stream)
        places = [(section["sh_offset"], section["sh_size"]) for section in file.iter_sections()
                  if section.name in UNWIND_SECTIONS]
        places += [(file["e_phoff"] + number * file["e_phentsize"], file["e_phentsize"])
                   for number, segment in enumerate(file.iter_segments()) if segment["p_type"] == "PT_GNU_EH_FRAME"]
        for offset, size in places if strips_cfi else []:
            output.seek(offset)
            output.write(bytes(size))


@functools.cache
def layout(path: Path) -> tuple[list[tuple[int, int, int]], list[tuple[int, int, str]]]:
    """Returns each segment's offset, size and address, and each function's address, size and name."""
    try:
        with path.open("rb") as stream:
            file = ELFFile(stream)
            table = file.get_section_by_name(".symtab") or file.get_section_by_name(".dynsym")
            return ([(one["p_offset"], one["p_filesz"], one["p_vaddr"]) for one in file.iter_segments("PT_LOAD")],
                    [(one["st_value"], one["st_size"], one.name) for one in (table.iter_symbols() if table else [])
                     if one["st_info"]["type"] == "STT_FUNC"])
    except (OSError, ELFError):
        return [], []


def describe(path: Path, offset: int) -> str:
    """Names a file offset, as in "libc.so.6+0x8f2a0 (malloc+0x20)".

    The address in the name is the one that objdump and `jitunwind explain` use.
    """
    segments, functions = layout(path)
    address = next((at + offset - start for start, size, at in segments if 0 <= offset - start < size), offset)
    names = [f" ({name}+{address - start:#x})" for start, size, name in functions if 0 <= address - start < size]
    return f"{path.name}+{address:#x}{''.join(names[:1])}"
