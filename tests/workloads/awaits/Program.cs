// Usage: awaits SCENARIO SECONDS
// Runs async methods for that much CPU time, while compacting collections move their boxes.
// await_tree.py generates the trees.
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Awaits;

record struct Large(string A, long B, long C, long D, long E);

// Resumes methods on the thread pool, as a context of the application's own would.
class Context : SynchronizationContext
{
    public override void Post(SendOrPostCallback callback, object? state) => base.Post(_ =>
    {
        SetSynchronizationContext(this);
        callback(state);
        SetSynchronizationContext(null);
    }, null);
}

// Reading from it makes a library's async method the caller of ours.
class SlowStream : MemoryStream
{
    int reads;

    public override async ValueTask<int> ReadAsync(Memory<byte> buffer, CancellationToken token)
    {
        await Task.Delay(1, token);
        Tree.Spin();
        return ++reads < 20 ? 1 : 0;
    }
}

static partial class Tree
{
    static readonly Task Never = new TaskCompletionSource().Task;
    static int sum;
    static readonly AsyncLocal<bool> IsInTree = new(Release);
    [ThreadStatic] static Queue<TaskCompletionSource>? waiting;
    static byte[]? garbage;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Spin()
    {
        int total = 0;
        for (int i = 0; i < 1000000; i++)
            total = total * 31 + i;
        return total;
    }

    // A method could be resumed on another thread before its caller has begun to await it. Awaiting this prevents that:
    // it completes when this thread leaves the tree's ExecutionContext, and so has returned from the caller.
    static Task CallerHasReturned()
    {
        var source = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        (waiting ??= new()).Enqueue(source);
        return source.Task;
    }

    static void Release(AsyncLocalValueChangedArgs<bool> change)
    {
        while (!change.CurrentValue && waiting?.Count > 0)
            waiting.Dequeue().SetResult();
    }

    // Process.TotalProcessorTime stands still on .NET 8 under user-mode QEMU.
    [DllImport("libc")] static extern long clock();
    static double CpuSeconds() => clock() / 1e6;

    static void Work(int node)
    {
        garbage = new byte[1000];
        sum += Nodes[node - 1]();
    }

    static async Task Drain(IAsyncEnumerable<int> items)
    {
        await foreach (int item in items)
            sum += item;
    }

    // The innermost method resumes only once all the others await it.
    static Task LongChain()
    {
        var gate = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        var chain = Deep(200, gate.Task);
        gate.SetResult();
        return chain;
    }

    static async Task Deep(int depth, Task? gate)
    {
        await (depth > 0 ? Deep(depth - 1, gate) : gate ?? Task.Delay(1));
        for (int i = 0; i < 20 && depth == 0; i++)
            Spin();
    }

    static async Task Throw()
    {
        await Task.Delay(1);
        try
        {
            garbage = new byte[1000000];
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
            Spin();
        }
    }

    static async Task Sleep()
    {
        await CallerHasReturned();
        Thread.Sleep(1500);
    }

    static async Task Plugin(int calls)
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        var copy = context.LoadFromAssemblyPath(typeof(Tree).Assembly.Location).GetType("Awaits.Tree")!;
        var deep = copy.GetMethod(nameof(Deep), BindingFlags.NonPublic | BindingFlags.Static)!;
        for (int i = 0; i < calls; i++)
            await (Task)deep.Invoke(null, new object?[] { 2, null })!;
        context.Unload();
    }

    static async Task Repeat(Func<Task> turn, double seconds, bool hasContext)
    {
        await CallerHasReturned();
        if (hasContext)
            SynchronizationContext.SetSynchronizationContext(new Context());
        do
            await turn();
        while (CpuSeconds() < seconds);
    }

    static void Collect()
    {
        for (int turn = 0; ; turn++)
        {
            var clock = Stopwatch.StartNew();
            GC.Collect(turn % 3, GCCollectionMode.Forced, blocking: true, compacting: true);
            Thread.Sleep(10 + 2 * (int)Math.Min(clock.ElapsedMilliseconds, 100)); // an emulator needs time for the rest
        }
    }

    static async Task Main(string[] arguments)
    {
        Func<Task> turn = arguments[0] switch
        {
            "deep" => LongChain,
            "throw" => Throw,
            "sleep" => Sleep,
            "plugin" => () => Plugin(8),
            "plugins" => () => Plugin(1),
            "library" => () => new SlowStream().CopyToAsync(Stream.Null),
            "varied" => Varied,
            _ => Plain,
        };
        await Task.Yield();
        IsInTree.Value = true;
        double seconds = CpuSeconds() + double.Parse(arguments[1]);
        new Thread(Collect) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        await Task.WhenAll(Repeat(turn, seconds, false), Repeat(turn, seconds, arguments[0] == "varied"));
        Console.WriteLine($"{GC.CollectionCount(0)} collections");
    }
}
