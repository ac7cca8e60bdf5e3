"""Generates a call tree in which every method has one caller, so each method's true stack is known in advance.

Run as a program, this module prints the tree as C#. Each method writes its own number to a shared marker when its
body starts, and its parent's number when it ends. A sample in a stub or helper can therefore be checked too.
"""

from __future__ import annotations

import random
from dataclasses import dataclass, field

SEED = 20260101
DEPTH = 4
CALLS = ["direct", "direct", "interface", "delegate", "static delegate", "generic", "native"]
BODIES = ["plain", "registers", "large", "stackalloc", "finally", "allocate", "loop"]
LARGE_SIZES = [600, 5000, 40000, 70000]
HOPS = ["hop_outer", "hop_inner", "hop_compare"]  # the C library's qsort calls the last


@dataclass
class Node:
    number: int
    label: str  # the name of its frames; a funclet has its method's name
    parent: Node | None
    call: str
    body: str
    children: list[Node] = field(default_factory=list)

    def chain(self) -> tuple[str, ...]:
        return (self.parent.chain() if self.parent else ()) + (self.label,)

    def source_chain(self) -> tuple[str, ...]:
        return (self.parent.source_chain() if self.parent else ()) + (() if self.body == "funclet" else (self.label,))

    def marker_outside(self) -> int:
        """Returns the value that the marker has before this node's body starts."""
        assert self.parent
        return self.parent.marker_outside() if self.parent.body == "hop" else self.parent.number


class Tree:
    def __init__(self) -> None:
        self.random = random.Random(SEED)
        self.nodes: list[Node] = []
        root = self.add(None, "native", "root")
        driver = self.add(root, "direct", "driver")  # its long loop triggers OSR
        for body in BODIES:
            self.grow(self.add(driver, "direct", body), 2)

    def add(self, parent: Node | None, call: str, body: str, label: str = "") -> Node:
        node = Node(len(self.nodes), label or f"Node{len(self.nodes)}", parent, call, body)
        self.nodes.append(node)
        if parent:
            parent.children.append(node)
        return node

    def grow(self, node: Node, depth: int) -> None:
        if node.body == "finally":
            self.add(node, "direct", "leaf")
            node = self.add(node, "funclet", "funclet", node.label)
        for _ in range(self.random.choice([1, 2, 2])):
            call = self.random.choice(CALLS)
            parent = node
            for hop in HOPS if call == "native" else []:
                parent = self.add(parent, "hop", "hop", hop)
            for _ in range(3 if call == "interface" else 1):  # one call site, with three targets
                if depth == DEPTH or self.random.random() < 0.35:
                    self.add(parent, call, "leaf")
                else:
                    self.grow(self.add(parent, call, self.random.choice(BODIES)), depth + 1)


def calls_of(node: Node) -> str:
    lines = []
    if any(child.call == "interface" for child in node.children):
        # Without this loop, these small leaves would get only about one sample in 5,000.
        lines.append("for (int turn = 0; turn < 32; turn++) "
                     f"foreach (var one in Objects.Group{node.number}) x += one.Run(m, x);")
    for child in node.children:
        if child.call == "direct":
            lines.append(f"x += {child.label}.Run(m, x);")
        elif child.call in ("delegate", "static delegate"):
            lines.append(f"x += Objects.Call{child.number}(m, x);")
        elif child.call == "generic":
            lines.append(f'x += {child.label}.Run(m, x, "text");')
        elif child.call == "hop":
            lines.append(f"x += Program.hop_outer(&{child.children[0].children[0].children[0].label}.Run, m, x);")
    return " ".join(lines)


def body_of(node: Node) -> str:
    calls = calls_of(node)
    if node.body == "registers":
        return (f"int a = x * 3, b = x ^ 5, c = x + 7, d = x << 2, e = x - 11; double f = x; {calls}"
                " x += a * b + c * d + e + (int)f;")
    if node.body == "large":
        size = LARGE_SIZES[node.number % len(LARGE_SIZES)]
        return f"Large{size} big; big.Bytes[x & 511] = 1; int at = x & 511; {calls} x += big.Bytes[at];"
    if node.body == "stackalloc":
        return f"int* some = stackalloc int[(x & 63) + 1]; *some = x; {calls} x += *some;"
    if node.body == "allocate":
        return f"Program.Sink = new int[(x & 15) + 1]; {calls} Program.Sink = new object();"
    if node.body == "driver":
        return f"while (Volatile.Read(ref m[1]) == 0) {{ {calls} m[2] = 1; }}"
    if node.body == "loop":
        return f"for (int i = 0; i < 12; i++) x = x * 31 + i; {calls}"
    if node.body == "finally":  # the JIT does not inline a finally block that contains a try block
        funclet = node.children[-1]
        return (f"try {{ {calls} }} finally {{ *m = {funclet.number}; try {{ {calls_of(funclet)} }}"
                f" catch (InvalidOperationException) {{ x--; }} *m = {node.number}; }}")
    return calls


def class_of(node: Node) -> str:
    if node.body == "root":
        body = f"{calls_of(node)} return x;"
    elif node.body == "leaf":
        body = f"return x * {node.number} + 1;"
    else:
        body = f"*m = {node.number}; {body_of(node)} *m = {node.marker_outside()}; return x;"
    attributes = "MethodImpl(MethodImplOptions.NoInlining)"
    if node.call == "native":
        attributes += ", UnmanagedCallersOnly"
    signature = {
        "interface": "int Run(int* m, int x)",
        "delegate": "int Run(int* m, int x)",
        "generic": "static int Run<T>(int* m, int x, T item)",
    }.get(node.call, "static int Run(int* m, int x)")
    if node.call == "generic":
        body = "Program.Sink = typeof(List<T>); " + body
    base = " : INode" if node.call == "interface" else ""
    return f"unsafe class {node.label}{base} {{ [{attributes}] public {signature} {{ {body} }} }}"


def objects_of(nodes: list[Node]) -> list[tuple[str, str, str]]:
    """Returns the type, name and value of each object through which the tree makes an indirect call."""
    objects = []
    for node in nodes:
        group = [f"new {child.label}()" for child in node.children if child.call == "interface"]
        if group:
            objects.append(("INode[]", f"Group{node.number}", f"new INode[] {{ {', '.join(group)} }}"))
        if node.call in ("delegate", "static delegate"):
            owner = f"new {node.label}()" if node.call == "delegate" else node.label
            objects.append(("Call", f"Call{node.number}", f"{owner}.Run"))
    return objects


def main() -> None:
    nodes = Tree().nodes
    print("using System.Runtime.CompilerServices;\nusing System.Runtime.InteropServices;")
    print("namespace CallTree;")
    for size in LARGE_SIZES:
        print(f"unsafe struct Large{size} {{ public fixed byte Bytes[{size}]; }}")
    for node in nodes:
        if node.body not in ("hop", "funclet"):
            print(class_of(node))
    objects = objects_of(nodes)
    print("static unsafe class Objects {")
    for kind, name, _ in objects:
        print(f"public static {kind} {name} = null!;")
    print("public static void Create() {")
    for _, name, value in objects:
        print(f"{name} = {value};")
    print("} }")


if __name__ == "__main__":
    main()
