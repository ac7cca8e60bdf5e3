// The scenarios that the observer single-steps. Each exercises one kind of managed code or runtime helper.
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Stepped;

static class Scenarios
{
    public static int Sink;
    static object? kept;

    // A scenario that stays cold gets no warm-up, so stepping also covers the prestub, the type loader and the JIT.
    public static readonly (Action Run, bool StaysCold)[] All =
    {
        (Frames, false), (Stubs, false), (Interop, false), (Finallies, false), (Loops, false),
        (TailCalls, false), (Async, false), (Reflection, false), (Catches, false), (Filters, false),
        (Collections, false), (Text, false), (Json, false), (Queries, false), (Collection, false),
        (ColdMethod, true), (ColdGeneric, true),
    };

    // These scenarios get more steps. Loops spends thousands of instructions in the runtime before it reaches OSR code.
    public static readonly Action[] Long = { Loops };

    [MethodImpl(NoInlining)] public static int Leaf(int x) => x * 3 + 1;

    // The methods below cover RyuJIT's five frame types on ARM64.
    unsafe struct Block { public fixed long Cells[80]; }
    unsafe struct Pages { public fixed byte Bytes[20000]; }

    [MethodImpl(NoInlining)] static int Small(int x) { int a = Leaf(x), b = Leaf(a), c = Leaf(b); return a + b + c + x; }
    [MethodImpl(NoInlining)] static long Ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) => a + b + c + d + e + f + g + h + i + j;
    [MethodImpl(NoInlining)] static int Outgoing(int x) => (int)Ten(x, 1, 2, 3, 4, 5, 6, 7, 8, x) + x;
    [MethodImpl(NoInlining)] static unsafe int Large(int x) { Block block; block.Cells[x] = x; return Outgoing(x) + (int)block.Cells[x]; }
    [MethodImpl(NoInlining), SkipLocalsInit] static unsafe int Probed(int x) { Pages pages; pages.Bytes[x] = 1; return Leaf(x) + pages.Bytes[x]; }
    [MethodImpl(NoInlining)] static unsafe int Dynamic(int x) { int* cells = stackalloc int[x + 1]; return Leaf(x) + cells[x]; }
    [MethodImpl(NoInlining)] static unsafe int LargeDynamic(int x) { Block block; block.Cells[x] = x; int* cells = stackalloc int[x + 1]; return (int)Ten(x, 1, 2, 3, 4, 5, 6, 7, 8, x) + cells[x] + (int)block.Cells[x]; }
    [MethodImpl(NoInlining)] static double Floats(double x) { double a = Math.Pow(x, 1.5), b = Math.Exp(x), c = Math.Sin(x); return a * b + c * x; }

    static void Frames() => Sink = Small(1) + Outgoing(2) + Large(3) + Probed(4) + Dynamic(5) + LargeDynamic(6) + (int)Floats(1.25);

    interface IShape { int Area(); int Scale<T>(T by) => 1; }
    class Square : IShape { public virtual int Area() => 1; }
    class Circle : Square { public override int Area() => 2; }
    struct Point<T> : IShape { public int Area() => typeof(T).Name.Length; }
    static class Cache<T> { [MethodImpl(NoInlining)] public static int Size(int x) => new T[x].Length; }
    [ThreadStatic] static int perThread;
    static readonly IShape[] Shapes = { new Square(), new Circle(), new Point<int>(), new Point<string>() };
    static readonly Func<int, int> Several = (Func<int, int>)Leaf + Small + Cache<string>.Size;
    static readonly Func<Square, int> Open = typeof(Square).GetMethod("Area")!.CreateDelegate<Func<Square, int>>();

    static void Stubs()
    {
        foreach (var shape in Shapes)
            Sink += shape.Area() + shape.Scale("text") + shape.Scale(1) + (shape is Square square ? Open(square) : 0);
        Sink += Shapes[0].Area() + Several(1) + ++perThread;
        object[] boxes = new string[2];
        boxes[0] = "text";
        kept = (boxes, Sink, (object)Sink, new int[2, 2]);
        lock (boxes)
            Sink++;
    }

    [DllImport("observer")] static extern unsafe int call_back(delegate* unmanaged<int, int> callback, int value);
    [DllImport("observer", EntryPoint = "call_back", SetLastError = true)] static extern int CallDelegate(Callback callback, int value);
    [DllImport("libc", CharSet = CharSet.Ansi)] static extern nint strlen(string text);
    delegate int Callback(int value);
    static readonly Callback Marshalled = Small;
    [UnmanagedCallersOnly] static int Reverse(int value) => Small(value);

    static unsafe void Interop() => Sink = call_back(&Reverse, 1) + CallDelegate(Marshalled, 2) + (int)strlen("text");

    // The JIT does not inline a finally block that contains a try block, so this one stays a funclet.
    [MethodImpl(NoInlining)]
    static int Guarded<T>(int x) where T : struct
    {
        try { x = Leaf(x); }
        finally
        {
            try { x += Small(x) + (int)Ten(x, 1, 2, 3, 4, 5, 6, 7, 8, x); }
            catch (InvalidOperationException) { x = 0; }
        }
        return x;
    }

    static void Finallies() => Sink = Guarded<int>(1) + Guarded<long>(2) + Guarded<byte>(3) + Guarded<char>(4);

    [MethodImpl(NoInlining)]
    static unsafe int Loop<T>(int count) where T : struct
    {
        Block block;
        int a = 1, b = 2;
        for (int i = 0; i < count; i++)
        {
            block.Cells[i] = a;
            a += Leaf(b) ^ (int)Ten(a, b, 2, 3, 4, 5, 6, 7, 8, i);
            b += Small(a) % 7 + (int)block.Cells[i];
            a ^= (int)Ten(b, a, i, a / 3, b / 5, a % 11, b % 13, a << 3, b >> 2, a * b);
            b -= (int)Ten(i, b, a, b / 7, a / 9, b % 17, a % 19, b << 5, a >> 4, a - b);
        }
        return a + b;
    }

    static void Loops() => Sink = Loop<int>(6) + Loop<long>(6);

    static Func<int, int> Emit(bool explicitTail)
    {
        var method = new DynamicMethod("Emitted", typeof(long), new[] { typeof(int) }, typeof(Scenarios), true);
        var code = method.GetILGenerator();
        for (int i = 0; i < 10; i++)
            code.Emit(OpCodes.Ldc_I8, (long)i);
        if (explicitTail) // it needs more stack than its caller gave, so a helper makes the call
            code.Emit(OpCodes.Tailcall);
        code.Emit(OpCodes.Call, typeof(Scenarios).GetMethod(nameof(Ten), BindingFlags.NonPublic | BindingFlags.Static)!);
        code.Emit(OpCodes.Ret);
        var made = method.CreateDelegate<Func<int, long>>();
        return x => (int)made(x);
    }

    static readonly Func<int, int>[] Emitted = { Emit(false), Emit(true) };
    [MethodImpl(NoInlining | AggressiveOptimization)] static int Jumps(int x) => x > 1 ? Small(Leaf(x)) : Emitted[0](Leaf(x));

    static void TailCalls() => Sink = Jumps(1) + Jumps(2) + Emitted[1](3);

    static async Task<int> Later(Task<int> input) => await input.ConfigureAwait(false) + await new ValueTask<int>(Leaf(1));

    static void Async()
    {
        var source = new TaskCompletionSource<int>();
        var result = Later(Later(source.Task));
        source.SetResult(1);
        Sink = result.Result;
    }

    static void Reflection()
    {
        Sink = (int)typeof(Scenarios).GetMethod(nameof(Leaf))!.Invoke(null, new object[] { 1 })!;
        kept = Activator.CreateInstance(typeof(Circle));
    }

    static readonly Exception Failure = new InvalidOperationException();

    [MethodImpl(NoInlining)]
    static void Catches()
    {
        try { throw Failure; }
        catch (InvalidOperationException) { Sink = Small(1) + Outgoing(2); }
    }

    [MethodImpl(NoInlining)]
    static void Filters()
    {
        try
        {
            try { throw Failure; }
            finally { Sink = Small(2); }
        }
        catch (Exception) when (Small(3) > 0) { Sink++; }
    }

    static void Collections()
    {
        var names = new Dictionary<string, List<int>> { ["b"] = new() { 3, 1, 2 }, ["a"] = new() };
        names["b"].Sort();
        kept = (new SortedSet<string>(names.Keys), new HashSet<long> { 1, 2 }, new Queue<int>(names["b"]).ToArray());
        new System.Collections.Concurrent.ConcurrentDictionary<string, object>(1, 3).GetOrAdd("key", key => key);
    }

    static readonly Regex Pattern = new(@"(\w+)@(\d+)");

    static void Text()
    {
        var text = new StringBuilder().AppendFormat("{0:F2} {1:x} {2:O}", 1.5, 255, new DateTime(2020, 1, 2)).ToString();
        kept = (text.ToUpperInvariant().Split(' '), Pattern.Match("a@1").Groups[2].Value, decimal.Parse("12.5") / 3);
        kept = (Convert.ToBase64String(Encoding.UTF8.GetBytes(text)), new Uri("http://a/b?c").Query, Guid.Empty.ToString());
    }

    public record Order(int Number, string Item);

    static void Json() => kept = JsonSerializer.Deserialize<Order>(JsonSerializer.Serialize(new Order(1, "tea")));

    static void Queries() => kept = Enumerable.Range(0, 4).Select(i => i.ToString()).Where(s => s != "1")
        .GroupBy(s => s.Length).SelectMany(group => group).OrderByDescending(s => s).Distinct().ToDictionary(s => s);

    // Another thread suspends this one, by a signal and perhaps by hijacking a return address.
    static readonly AutoResetEvent Collect = new(false);
    static Thread? collector;

    static void Collection()
    {
        if (collector == null)
        {
            collector = new Thread(() => { while (Collect.WaitOne()) GC.Collect(0); }) { IsBackground = true };
            collector.Start();
        }
        int before = GC.CollectionCount(0);
        Collect.Set();
        while (GC.CollectionCount(0) == before)
            Sink = Small(Small(Small(Small(Sink))));
    }

    static void ColdMethod() => Sink = Floats(Sink) > 0 ? 1 : 2;

    [MethodImpl(AggressiveOptimization)]
    static void ColdGeneric() => kept = new Dictionary<Point<byte>, Block>();
}
