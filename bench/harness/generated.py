"""Generates random C with frames of many shapes from a seed, and builds it with gcc and clang in many ways."""

from __future__ import annotations

import os
import random
from functools import partial
from pathlib import Path

from . import corpus
from .launch import NATIVE, STRIPPED, Launch, Workload, from_main
from .places import debian, is_musl, machine, output_of, tool

FUNCTIONS, LEVELS, STEPS = 48, 6, 30000
HARDENED = "-fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=2"
BUILDS = {
    "gcc-O0": "-O0", "gcc-O1": "-O1", "gcc-O2": "-O2", "gcc-O3": "-O3 -fomit-frame-pointer", "gcc-Os": "-Os",
    "clang-O0": "-O0", "clang-O2": "-O2", "clang-O3": "-O3 -fomit-frame-pointer", "clang-Oz": "-Oz",
    "gcc-hardened": f"-O2 {HARDENED}", "clang-hardened": f"-O2 {HARDENED} -fno-omit-frame-pointer",
    "gcc-no-index": "-O2 -Wl,--no-eh-frame-hdr",
}
ARM64_BUILDS = {
    "gcc-sve": "-O2 -march=armv8.2-a+sve -DSVE", "clang-sve": "-O2 -march=armv8.2-a+sve -DSVE",
    "gcc-shadow-stack": "-O2 -ffixed-x18 -fsanitize=shadow-call-stack -fno-exceptions -DSHADOW_STACK",
    "clang-shadow-stack": "-O2 -ffixed-x18 -fsanitize=shadow-call-stack -DSHADOW_STACK",
}
BRANCH_PROTECTION = {"aarch64": "-mbranch-protection=standard", "x86_64": "-fcf-protection=full"}

PRELUDE = """#include <alloca.h>
#include <stdarg.h>
#include <stdlib.h>
#define KEPT __attribute__((noinline))
typedef unsigned long word;
volatile word sink, never;
KEPT void touch(void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }
KEPT __attribute__((noreturn, cold)) void fail(word code) { sink = code; abort(); }
KEPT __attribute__((cold)) word rare(word x) { return sink += x; }
KEPT word many(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k)
{ return a + b * c - d + e * f - g + h * i - j + k + sink; }
KEPT word add_up(int count, ...)
{ va_list rest; word sum = 0; va_start(rest, count); while (count--) sum += va_arg(rest, word); return sum; }
#ifdef SVE
#include <arm_sve.h>
#ifdef __clang__ /* version 14 cannot keep a tuple of vectors on the stack */
#define svint32x4_t svint32_t
#endif
#define VECTOR(name) svint32x4_t name; touch(&name);
#else
#define VECTOR(name) int name[16]; touch(name);
#endif
"""
MAIN = """#ifdef SHADOW_STACK
__attribute__((no_sanitize("shadow-call-stack")))
#endif
int main(void)
{
#ifdef SHADOW_STACK
    static word shadow_stack[1024];
    __asm__ volatile("mov x18, %0" : : "r"(shadow_stack));
#endif
    for (word i = 0; i < 3; i++) { CALLS }
    return 0;
}
"""
# In these templates, CALL stands for a call to a later function, N for a small number, SIZE for a size, and the hash
# sign for a name's suffix.
STATEMENTS = [
    "x += CALL;",
    "y ^= CALL + x * N;",
    "if (x % N == 1) y += CALL; else x ^= y >> 3;",
    "if (x % 3 == 0) return y;",
    "if (never) fail(x);",
    "if (__builtin_expect(x % 4 == 1, 0)) y += rare(x) * rare(y);",
    "for (word i = 0; i <= (x & 1); i++) y += CALL;",
    "{ char buffer[SIZE]; touch(buffer); x += CALL; touch(buffer); }",
    "{ word varying[x % 40 + 1]; touch(varying); y += CALL; touch(varying); }",
    "if (x & 2) touch(alloca(x % 200 + SIZE));",
    "{ _Alignas(64) word aligned[N]; touch(aligned); x += CALL; }",
    "{ word a = x * y, b = x ^ N, c = y / N, d = a + sink, e = b * sink; x = CALL; y += a * b + c * d + e; }",
    "{ double a = x * 0.5, b = y / 3.0; x = CALL; y += (word)(a * 1e-9 + b * 1e-9); }",
    "x += many(x, y, 1, x, y, 2, x, y, 3, x + N, y + N);",
    "y += add_up(9, x, y, x, y, x, y, x, y, x);",
    "{ word (*volatile pointer)(word, word) = CALLEE; x += pointer(y, x); }",
    "{ VECTOR(a) VECTOR(b) VECTOR(c) x += CALL; }",
    "{ " + " ".join(f"VECTOR(v{number})" for number in range(20)) + " }",
    "switch (x % 7) { case 0: x += CALL; break; case 1: y *= 3; case 2: y += 5; break; case 3: return x ^ y;"
    " case 4: y = CALL; break; case 5: if (never) fail(y); x <<= 1; break; default: x -= y; }",
    "{ static void *const table[] = {&&call#, &&mix#, &&end#}; word code = 0x2104 >> (x & 1) * 4;"
    " goto *table[code & 3];"
    " call#: y += CALL; goto *table[(code >>= 4) & 3]; mix#: x = x * 5 ^ y; goto *table[(code >>= 4) & 3]; end#:; }",
]
ENDINGS = ["return x + y;", "return CALL;", "return CALL + y;", "sink = x * y + N; return sink;",
           "{ word (*volatile pointer)(word, word) = CALLEE; return pointer(x, y); }"]
SIZES = [8, 200, 600, 4000, 5000, 40000, 70000, 300000]


def source(seed: int) -> str:
    """Returns a program whose functions are arranged in levels. Each calls only functions of later levels."""
    chance = random.Random(seed)
    width = FUNCTIONS // LEVELS

    def fill(template: str, number: int, place: int) -> str:
        later = range((number // width + 1) * width, FUNCTIONS)
        text = template.replace("#", str(place)).replace("SIZE", str(chance.choice(SIZES)))
        text = text.replace("CALLEE", f"f{chance.choice(later)}" if later else "")
        while "CALL" in text:
            text = text.replace("CALL", f"f{chance.choice(later)}(y + N, x)" if later else "(x * y + N)", 1)
        return text.replace("N", str(chance.randint(2, 9)))

    functions = []
    for number in reversed(range(FUNCTIONS)):
        statements, endings = ([one for one in all_of if number < FUNCTIONS - width or "CALLEE" not in one]
                               for all_of in (STATEMENTS, ENDINGS))
        body = [*chance.choices(statements, k=chance.randint(0, 4)), chance.choice(endings)]
        functions.append(f"KEPT word f{number}(word x, word y)\n{{\n" +
                         "".join(f"    {fill(one, number, place)}\n" for place, one in enumerate(body)) + "}\n")
    calls = " ".join(f"sink = f{number}(sink + i, i);" for number in range(2 * width))
    return PRELUDE + "".join(functions) + MAIN.replace("CALLS", calls)


def builds(arch: str) -> dict[str, str]:
    return BUILDS | (ARM64_BUILDS if machine(arch) == "aarch64" else {})


def compile_c(arch: str, build: str, folder: Path, *options: str) -> Path:
    """Compiles the program for one build. Each build has its own program, and BENCH_SEED selects another set."""
    seed = 100 * int(os.environ.get("BENCH_SEED", "0")) + list(builds(arch)).index(build)
    compiler = [tool(arch, "gcc")] if build.startswith("gcc") else ["clang", f"--target={machine(arch)}-linux-gnu"]
    flags = builds(arch)[build].split() + [BRANCH_PROTECTION[machine(arch)]] * build.endswith("hardened")
    (folder / "generated.c").write_text(source(seed))
    output_of([*compiler, "-w", *flags, *options, "-o", str(folder / "generated"), str(folder / "generated.c")])
    return folder / "generated"


def launch(build: str, strips_cfi: bool, arch: str, folder: Path) -> Launch:
    program = corpus.gather(arch, folder, compile_c(arch, build, folder), [], strips_cfi)
    return from_main(arch, [str(program)], LD_LIBRARY_PATH=str(folder))


def workloads(arch: str) -> list[Workload]:
    return [Workload(build + "-stripped" * strips, "generated", suite, partial(launch, build, strips), STEPS,
                     (str(debian(arch) / ".ready"),))
            for build in builds(arch) for strips, suite in ((False, NATIVE), (True, STRIPPED))
            if not is_musl(arch) and not (strips and build.endswith("no-index"))]
