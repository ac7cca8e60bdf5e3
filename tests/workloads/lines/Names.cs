// Methods and types whose names need care.
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

namespace Lines;

class Failure<T> : Exception
{
}

static class Left
{
    public struct Options { }
}

static class Right
{
    public struct Options { }
}

static unsafe class Names
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    static object? sink;

    static int Work() => (int)Sites.Leaf.Burn(20000, 1);

    [MethodImpl(Kept)] static int Single(int number) => Work() + 1;
    [MethodImpl(Kept)] static int Parse() => Work() + 1;
    [MethodImpl(Kept)] static int Parse(int number) => Work() + 1;
    [MethodImpl(Kept)] static int Parse(string text, in decimal amount, byte* bytes) => Work() + 1;
    [MethodImpl(Kept)] static int Parse(Dictionary<string, int?[]>? map, long[,]? grid) => Work() + 1;
    [MethodImpl(Kept)] static int Parse<T>(ReadOnlySpan<T> items, delegate*<T, int> count) => Work() + 1;
    [MethodImpl(Kept)] static int Parse(Left.Options options) => Work() + 1;
    [MethodImpl(Kept)] static int Parse(Right.Options options) => Work() + 1;

    static void AllocateAndThrow()
    {
        for (int i = 0; i < 20000; i++)
            sink = new Failure<List<int>[]>();
        try
        {
            throw (Exception)sink!;
        }
        catch (Failure<List<int>[]>)
        {
        }
    }

    // The holder lets go only once the other thread is blocked.
    static void Contend()
    {
#if NET9_0_OR_GREATER
        var gate = new Lock();
        var (enter, exit) = ((Action)gate.Enter, (Action)gate.Exit);
#else
        var gate = new object();
        var (enter, exit) = ((Action)(() => Monitor.Enter(gate)), (Action)(() => Monitor.Exit(gate)));
#endif
        long before = Monitor.LockContentionCount;
        enter();
        var waiter = new Thread(() => { enter(); exit(); });
        waiter.Start();
        while (Monitor.LockContentionCount == before || !waiter.ThreadState.HasFlag(ThreadState.WaitSleepJoin))
            Thread.Sleep(1);
        Thread.Sleep(20);
        exit();
        waiter.Join();
    }

    public static void CallOverloads(double milliseconds)
    {
        Program.Repeat(milliseconds, () => Single(1));
        Program.Repeat(milliseconds, () => Parse());
        Program.Repeat(milliseconds, () => Parse(1));
        Program.Repeat(milliseconds, () => Parse("", 1m, null));
        Program.Repeat(milliseconds, () => Parse(map: null, grid: null));
        Program.Repeat(milliseconds, () => Parse<int>(default, null));
        Program.Repeat(milliseconds, () => Parse(new Left.Options()));
        Program.Repeat(milliseconds, () => Parse(new Right.Options()));
    }

    // The agent subscribes to the runtime's events on a thread of its own.
    public static void CauseEvents(double milliseconds)
    {
        while (!EventSource.GetSources().Any(source => source.Name == "Microsoft-Windows-DotNETRuntime" && source.IsEnabled()))
            Thread.Sleep(10);
        Program.Repeat(milliseconds, AllocateAndThrow);
        for (int i = 0; i < 5; i++)
            Contend();
    }
}
