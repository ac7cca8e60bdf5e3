"""Generates a JavaScript call tree in which every function has one caller, so its true stack is known in advance.

Function n calls functions 2n and 2n + 1. As in the C# tree, each writes its own number to a marker when its body
starts, and its parent's when it ends. The program's arguments are the sampler's path and a number of samples.
"""

SIZE = 32
BODIES = [
    "x = (x * 31 + 7) | 0;",
    "for (let i = 0; i < 3; i++) x = (x ^ (x >>> 3)) + i | 0;",
    "x = (Math.sqrt(x & 0xffff) * 3.5 + x) | 0;",
    "kept = { x, next: null };",
    "x += words[x & 3].length + (x & 7 ? 0 : table.get(x >> 3 & 3));",
    "try { if (x === 0.5) throw x; } catch (error) { x = 0; }",
    "if ((x & 15) === 0) x += Math.pow(1.5, (x >> 4 & 7) + 0.5) | 0;",
]


def chain(number: int) -> tuple[int, ...]:
    return chain(number // 2) + (number,) if number else ()


def possible(marker: int) -> set[tuple[int, ...]]:
    """Returns the stacks that fit a marker: the marked function's, or a callee's in its prologue or epilogue."""
    return {chain(number) for number in (marker, 2 * marker, 2 * marker + 1) if number < SIZE}


def function(number: int) -> str:
    # Some functions are passed more arguments than they declare, and must pop those too.
    calls = [f"x = node{child}(x{', 1, 2' * (child % 3 == 0)});" for child in (2 * number, 2 * number + 1)
             if child < SIZE]
    return (f"function node{number}(x) {{ cells[0] = {number}; {BODIES[number % len(BODIES)]} {' '.join(calls)} "
            f"cells[0] = {number // 2}; return x & 0xfffff; }}\n")


def program() -> str:
    """Returns the program.

    Two functions stay in the baseline compiler. The rest are optimised twice, in case they deoptimise.
    """
    numbers = range(1, SIZE)
    optimised = [number for number in numbers if number not in (7, 28)]
    return f"""
const sampler = {{ exports: {{}} }};
process.dlopen(sampler, process.argv[2]);
const cells = new Int32Array(new ArrayBuffer(1024));
const words = ["a", "bb", "ccc", "dddd"];
const table = new Map(words.map((word, index) => [index, word.length]));
let kept;
{"".join(map(function, numbers))}
function drive(start) {{
    start(cells);
    for (let x = 1, i = 0; cells[1] > 0; i++) x = node1(x + (i & 255));
}}
{" ".join(f"%{'PrepareFunctionForOptimization' if number in optimised else 'NeverOptimizeFunction'}(node{number});"
          for number in numbers)}
%NeverOptimizeFunction(drive);
{" ".join(f"%CompileBaseline({name});" for name in ["drive", *(f"node{number}" for number in numbers)])}
for (let round = 0, x = 1; round < 3; round++) {{
    for (let i = 0; i < 200; i++) x = node1(x + i);
    for (const one of round < 2 ? [{", ".join(f"node{number}" for number in optimised)}] : []) {{
        %PrepareFunctionForOptimization(one);
        %OptimizeFunctionOnNextCall(one);
    }}
}}
drive(() => {{}});
sampler.exports.flush();
setTimeout(() => {{ // the drop-in's thread reads the file meanwhile
    cells[1] = Number(process.argv[3]);
    drive(sampler.exports.start);
    sampler.exports.finish();
}}, Number(process.argv[4]));
"""
