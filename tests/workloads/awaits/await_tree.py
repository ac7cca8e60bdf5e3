"""Generates a tree of async methods in C#, and says which methods await each node.

Each method serves several nodes, so only the right box gives a node its callers. Node n calls nodes 2n and 2n + 1, and
does its work in a function of its own, which shows in a stack what the callers must be.
"""

NODES = range(1, 128)
POOLED = "[AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))] "
# Each has its attribute, its return type, its type argument and its last statement.
KINDS = [("", "Task", "", ""), ("", "ValueTask", "", ""), ("", "Task<int>", "", "return node;"),
         ("", "ValueTask<string>", "", 'return "";'), ("", "Task<Large>", "", "return default;"),
         (POOLED, "ValueTask", "", ""), ("", "Task", "string", ""), ("", "ValueTask", "int", ""),
         ("", "IAsyncEnumerable<int>", "", "yield return node;")]
# Ways to await two calls, as they are or as Tasks.
STYLES = ["await {0}; Work(node); await {1};",
          "await {0}.ConfigureAwait(false); Work(node); await {1}.ConfigureAwait(false);",
          "await Task.WhenAll({task[0]}, {task[1]});",
          "await Task.WhenAny({task[0]}, Never); await {task[1]}.WaitAsync(TimeSpan.FromHours(1));",
          "await Task.Run(() => {task[0]}); var second = {task[1]}; await Task.WhenAll(second, second);"]
PLAIN_KINDS, PLAIN_STYLES = 5, 3
# The methods of the plain tree come first. Those of the varied one have every kind and style.
PLAIN, VARIED = range(2 * PLAIN_KINDS), range(2 * PLAIN_KINDS, 2 * PLAIN_KINDS + 2 * len(KINDS))


def tree_of(method: int) -> range:
    return PLAIN if method in PLAIN else VARIED


def kind_of(method: int) -> tuple[str, str, str, str]:
    return KINDS[(method - tree_of(method).start) % (PLAIN_KINDS if method in PLAIN else len(KINDS))]


def callees(method: int) -> tuple[int, int]:
    """The first two methods of a tree call themselves too."""
    methods, number = tree_of(method), method - tree_of(method).start
    return methods[(2 * number + 1) % len(methods)], method if number < 2 else methods[2 * number % len(methods)]


def is_iterator(method: int) -> bool:
    return kind_of(method)[1].startswith("IAsync")


def method_of(root: int, node: int) -> int:
    return root if node == 1 else callees(method_of(root, node // 2))[node % 2]


def path(root: int, node: int) -> tuple[str, ...]:
    """The async methods from Main to a node's own, in the tree that starts at this method."""
    method = method_of(root, node)
    above = path(root, node // 2) if node > 1 else ("Main", "Repeat")
    return above + ("Drain",) * is_iterator(method) + (f"M{method}",)


def call(method: int, node: str) -> str:
    argument = kind_of(method)[2]
    text = f"M{method}{f'<{argument}>' * bool(argument)}({node})"
    return f"Drain({text})" if is_iterator(method) else text


def define(method: int) -> str:
    attribute, returned, argument, last = kind_of(method)
    calls = [call(callee, f"2 * node + {i}") for i, callee in enumerate(callees(method))]
    tasks = [text + ".AsTask()" * kind_of(callee)[1].startswith("ValueTask")
             for text, callee in zip(calls, callees(method))]
    style = STYLES[method % (PLAIN_STYLES if method in PLAIN else len(STYLES))]
    # A long loop makes the runtime replace the method while it runs.
    loop = "for (int i = 0; i < 300000; i++) sum = sum * 31 + i;" * (method % 4 == 1)
    return f"""
    {attribute}static async {returned} M{method}{"<T>" * bool(argument)}(int node)
    {{
        await CallerHasReturned();
        await Task.Delay(1){".ConfigureAwait(false)" * (method % 2)};
        Work(node);
        await Task.Yield();
        {loop}
        Work(node);
        if (2 * node < {NODES.stop}) {{ {style.format(*calls, task=tasks)} }}
        Work(node);
        {last}
    }}"""


if __name__ == "__main__":
    print("using System.Runtime.CompilerServices;\nnamespace Awaits;\nstatic partial class Tree\n{")
    print("\n".join(map(define, [*PLAIN, *VARIED])))
    for number in NODES:
        print(f"    [MethodImpl(MethodImplOptions.NoInlining)] static int Node{number}() => Spin() + {number};")
    print(f"    static Task Plain() => M{PLAIN.start}(1);\n    static Task Varied() => M{VARIED.start}(1);")
    print(f"    static readonly Func<int>[] Nodes = {{ {', '.join(f'Node{number}' for number in NODES)} }};\n}}")
