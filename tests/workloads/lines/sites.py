"""Generates a program in which the whole stack, with its lines, is known for nearly all of the time.

Run as a program, this module prints the C#. It has trees of methods, and each method has some sites: lines that take
time. The method `CaseN` calls the root of a tree with the number N, and then only site N and the calls that lead to it
run. So that frame, which is never inlined, tells which frames and lines the rest of a sample must have.
"""

from __future__ import annotations

import random
from dataclasses import dataclass, field

SEED = 20260101
DEPTH = 3
BODY_STATEMENTS = 12  # so that a loop's own line gets about 1% of its time
INLINE = "[MethodImpl(MethodImplOptions.AggressiveInlining)]"
NO_INLINE = "[MethodImpl(MethodImplOptions.NoInlining)]"
# The ReadyToRun compiler leaves such a method to the JIT, which optimizes it at once.
OPTIMIZE = "[MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]"
SLOW = "x = (x / (n | 3) + 977) * 65599 / (i | 1) * 31 + i;"


@dataclass(frozen=True)
class Frame:
    name: str
    line: int
    is_inlined: bool


@dataclass
class Program:
    lines: list[str] = field(default_factory=list)
    cases: list[tuple[Frame, ...]] = field(default_factory=list)  # the frames that each case calls, outermost first
    extents: dict[str, range] = field(default_factory=dict)  # the lines of each method
    random: random.Random = field(default_factory=lambda: random.Random(SEED))

    def write(self, *lines: str) -> int:
        """Returns the number of the last line."""
        self.lines += lines
        return len(self.lines)

    def add_site(self, name: str, is_inlined: bool) -> None:
        self.write(f"        if (which == {len(self.cases)})", "        {")
        kind = self.random.choice(["loop", "body", "call", "argument"])
        if kind == "loop":
            line = self.write(f"            for (int i = 0; i < n; i++) {SLOW}")
        elif kind == "body":
            self.write("            for (int i = 0; i < n; i++)")
            line = self.write(f"            {{ {' '.join([SLOW] * BODY_STATEMENTS)} }}")
        elif kind == "call":
            line = self.write("            x += Leaf.Burn(n, x);")
        else:  # the JIT's mapping for the inlined Mix runs on over the call
            line = self.write("            x += Leaf.Burn(Leaf.Count(n), Leaf.Mix(x));")
        self.write("        }")
        self.cases.append((Frame(name, line, is_inlined), *[BURN] * (kind in ("call", "argument"))))

    def add_method(self, attribute: str, depth: int, may_inline: bool) -> tuple[str, range]:
        """Writes a method after those that it calls. Returns how to call it, and the cases that pass through it."""
        first = len(self.cases)
        callees = []
        for _ in range(2 if depth < DEPTH else 0):
            inner = NO_INLINE if not may_inline else INLINE if self.random.random() < 0.8 else OPTIMIZE
            callees.append(self.add_method(inner, depth + 1, may_inline))
        owner = f"Type{len(self.extents)}"
        is_generic = self.random.random() < 0.3
        call = f"{owner}{'<long>' * is_generic}.Run"
        name = f"Sites!{owner}{'<System.Int64>' * is_generic}.Run"
        is_inlined = attribute == INLINE
        start = self.write(f"static class {owner}{'<T>' * is_generic}", "{", f"    {attribute}",
                           "    public static long Run(int which, int n, long x)", "    {")
        for callee, cases in callees:
            self.add_site(name, is_inlined)
            line = self.write(f"        if (which is >= {cases.start} and < {cases.stop})",
                              f"            x = {callee}(which, n, x);")
            for case in cases:
                self.cases[case] = (Frame(name, line, is_inlined), *self.cases[case])
        if not callees:
            self.add_site(name, is_inlined)
        self.extents[name] = range(start, self.write("        return x;", "    }", "}"))
        return call, range(first, len(self.cases))


HEAD = ["using System.Runtime.CompilerServices;", "namespace Sites;", "static class Leaf", "{", f"    {NO_INLINE}",
        "    public static long Burn(int n, long x)", "    {", f"        for (int i = 0; i < n; i++) {SLOW}"]
BURN = Frame("Sites!Leaf.Burn", len(HEAD), False)


def generate() -> Program:
    """One tree is optimized by the JIT and has inlining. The other has none, and is precompiled."""
    program = Program()
    program.extents[BURN.name] = range(BURN.line - 1, program.write(*HEAD, "        return x;", "    }"))
    program.write("    static long sink;", f"    {NO_INLINE} public static int Count(int n) => n + (int)(sink & 1);",
                  f"    {INLINE} public static long Mix(long x) {{ sink = x; sink ^= x >> 3; return x + 1; }}", "}")
    trees = [program.add_method(OPTIMIZE, 0, True), program.add_method(NO_INLINE, 1, False)]
    program.write("public static class Cases", "{")
    for root, cases in trees:
        for case in cases:
            program.write(f"    {NO_INLINE} static long Case{case}(int n) => {root}({case}, n, n) + 1;")
    calls = ", ".join(f"Case{case}" for case in range(len(program.cases)))
    program.write(f"    public static Func<int, long>[] All() => new Func<int, long>[] {{ {calls} }};", "}")
    return program


if __name__ == "__main__":
    print("\n".join(generate().lines))
