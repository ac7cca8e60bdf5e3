"""Generates one call tree in several languages, for `record` to profile. Usage: trees.py FILE

The file's extension selects the language. The function `drive` calls node1, and node n calls nodes 2n and 2n + 1. Every
function therefore has one caller, and a stack is known from its innermost node. The program's argument is the number
of milliseconds of CPU time to spend.
"""

import sys
from pathlib import Path

SIZE = 32
# Each is a multiplier and a number of rounds. The bodies are short, so that many samples land in prologues and
# epilogues.
BODIES = [(31, 1), (17, 3), (13, 8), (7, 2), (29, 5)]

CPP = """#include <stdio.h>
#include <stdlib.h>
#include <time.h>
namespace tree {{
{nodes}
long used() {{
    timespec time; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time); return time.tv_sec * 1000 + time.tv_nsec / 1000000; }}
__attribute__((noipa)) int drive(int x, long milliseconds) {{
    for (long end = used() + milliseconds; used() < end;)
        for (int i = 0; i < 2000; i++) x = node1(x + i);
    return x;
}}
}}
int main(int, char **arguments) {{ tree::drive(1, atoi(arguments[1])); puts("done"); }}
""", """__attribute__((noipa)) int node{number}(int x) {{
    volatile int kept[{rounds}] = {{x}}; {steps} {calls} return (x + kept[0]) & 0xfffff; }}"""

JAVASCRIPT = """{nodes}
const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
function drive(x, milliseconds) {{
    for (const end = used() + milliseconds; used() < end;)
        for (let i = 0; i < 20000; i++) x = node1(x + i);
}}
drive(1, Number(process.argv[2]));
console.log("done");
""", "function node{number}(x) {{ {steps} {calls} return x & 0xfffff; }}"

JAVA = """public class Tree {{
{nodes}
static long used() {{ return ProcessHandle.current().info().totalCpuDuration().get().toMillis(); }}
static int batch(int x) {{ for (int i = 0; i < 20000; i++) x = node1(x + i); return x; }}
static int drive(int x, long milliseconds) {{
    for (long end = used() + milliseconds; used() < end;) x = batch(x);
    return x;
}}
public static void main(String[] arguments) {{ drive(1, Long.parseLong(arguments[0])); System.out.println("done"); }}
}}
""", "static int node{number}(int x) {{ {steps} {calls} return x & 0xfffff; }}"

CSHARP = """using System.Runtime.CompilerServices;
static class Tree {{
{nodes}
static double used() => System.Environment.CpuUsage.TotalTime.TotalMilliseconds;
[MethodImpl(MethodImplOptions.NoInlining)] static int drive(int x, long milliseconds) {{
    for (double end = used() + milliseconds; used() < end;)
        for (int i = 0; i < 2000; i++) x = node1(x + i);
    return x;
}}
static void Main(string[] arguments) {{ drive(1, long.Parse(arguments[0])); System.Console.WriteLine("done"); }}
}}
""", """[MethodImpl(MethodImplOptions.NoInlining)] static int node{number}(int x) {{
    {steps} {calls} return x & 0xfffff; }}"""

ERLANG = """-module(tree).
-export([main/1]).
{nodes}
used() -> element(1, statistics(runtime)).
drive(X, 0, End) -> case used() < End of true -> drive(X, 5000, End); false -> X end;
drive(X, Left, End) -> drive(node1(X + Left), Left - 1, End).
main([Milliseconds]) -> drive(1, 0, used() + list_to_integer(Milliseconds)), io:format("done~n"), halt().
""", "node{number}(X) -> {expression} band 16#fffff."

LANGUAGES = {".cc": CPP, ".js": JAVASCRIPT, ".java": JAVA, ".cs": CSHARP, ".erl": ERLANG}


def chain(number: int) -> tuple[int, ...]:
    """Returns the nodes from the root to this one."""
    return chain(number // 2) + (number,) if number else ()


def node(template: str, number: int) -> str:
    multiplier, rounds = BODIES[number % len(BODIES)]
    children = [child for child in (2 * number, 2 * number + 1) if child < SIZE]
    expression = "X"
    for _ in range(rounds):
        expression = f"(({expression} * {multiplier} + {number}) band 16#fffff)"
    for child in children:
        expression = f"node{child}({expression})"
    return template.format(number=number, rounds=rounds, expression=expression,
                           steps=f"x = (x * {multiplier} ^ x >> 3) & 0xfffff; " * rounds,
                           calls=" ".join(f"x = node{child}(x);" for child in children))


def program(extension: str) -> str:
    whole, template = LANGUAGES[extension]
    return whole.format(nodes="\n".join(node(template, number) for number in range(SIZE - 1, 0, -1)))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(program(Path(sys.argv[1]).suffix))
