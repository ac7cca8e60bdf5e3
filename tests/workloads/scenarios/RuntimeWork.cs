// Makes the runtime do known kinds of work, and prints what its own counters say of them.
using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Scenarios;

public static class RuntimeWork
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    const int ThreadClock = 3, LiveObjects = 100_000, Steps = 100_000;
    static object? sink;
    static int emitted, hash;
    static double collecting = 0, compiling = 0;

    interface IShape { int Corners { get; } }
    sealed class Shape<T> : IShape { public int Corners => 3; }
    struct Square : IShape { public int Corners => 4; }
    struct Square<T> : IShape { public int Corners => 4; }
    sealed class Node { public Node? Next; }
    struct Pair<TFirst, TSecond> { }

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long[] time);

    static double CpuSeconds()
    {
        var time = new long[2];
        clock_gettime(ThreadClock, time);
        return time[0] + time[1] / 1e9;
    }

    // Each phase takes the given CPU time. "wait" waits for a line of input, and so for an attach.
    public static void Run(int milliseconds, string[] phases)
    {
        foreach (string phase in phases)
        {
            if (phase == "wait")
            {
                Console.WriteLine("ready");
                Console.ReadLine();
                continue;
            }
            Action step = phase switch
            {
                "collect" => Collect,
                "background" => CollectInBackground,
                "compile" => Compile,
                "generics" => CompileGenerics,
                "throw" => Throw,
                "load" => LoadTypes,
                "allocate" => Allocate,
                "lock" => Lock,
                "store" => Store,
                "dispatch" => Dispatch,
                "compute" => Compute,
                _ => throw new ArgumentException(phase),
            };
            for (double end = CpuSeconds() + milliseconds / 1e3; CpuSeconds() < end;)
                Measure(step);
        }
        Console.WriteLine($"collecting {collecting}\ncompiling {compiling}");
        Console.WriteLine($"background {GC.GetGCMemoryInfo(GCKind.Background).Index}");
    }

    // The counters are of elapsed time. So each step's CPU time is divided as they divide its elapsed time.
    static void Measure(Action step)
    {
#if NET7_0_OR_GREATER
        double cpu = CpuSeconds();
        var watch = Stopwatch.StartNew();
        TimeSpan paused = GC.GetTotalPauseDuration(), compiled = JitInfo.GetCompilationTime(currentThread: true);
        step();
        paused = GC.GetTotalPauseDuration() - paused;
        compiled = JitInfo.GetCompilationTime(currentThread: true) - compiled;
        TimeSpan elapsed = watch.Elapsed;
        cpu = CpuSeconds() - cpu;
        collecting += cpu * (paused / elapsed);
        compiling += cpu * (compiled / elapsed);
#else
        step();
#endif
    }

    static Node? live;

    [MethodImpl(Kept)]
    static void Collect()
    {
        for (int i = live == null ? LiveObjects : 0; i > 0; i--)
            live = new Node { Next = live };
        GC.Collect();
    }

    // A small heap is never collected in the background.
    [MethodImpl(Kept)]
    static void CollectInBackground()
    {
        for (int i = 0; i < 5 * LiveObjects; i++)
            live = new Node { Next = live };
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        GC.Collect(); // this waits for the other
    }

    [MethodImpl(Kept)]
    static void Compile()
    {
        var method = new DynamicMethod($"Emitted{emitted++}", typeof(int), new[] { typeof(int) });
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        for (int i = 1; i < 200; i++)
        {
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldc_I4, i);
            code.Emit(OpCodes.Div);
            code.Emit(OpCodes.Xor);
        }
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<int, int>>()(1);
    }

    static int types;

    // Returns a type that has not been loaded yet, and is nested only as deep as its number is long.
    static Type NewType()
    {
        Type[] digits = { typeof(byte), typeof(short), typeof(int), typeof(long), typeof(float), typeof(double) };
        Type type = typeof(char);
        for (int number = ++types; number > 0; number /= digits.Length)
            type = typeof(Pair<,>).MakeGenericType(type, digits[number % digits.Length]);
        return type;
    }

    [MethodImpl(Kept)]
    static void LoadTypes() => sink = typeof(Dictionary<,>).MakeGenericType(NewType(), typeof(int));

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    public static int Instantiated<T>(int count) => $"{count} {count * 0.5} {typeof(T).Name}".Length;

    [MethodImpl(Kept)]
    static void CompileGenerics() => typeof(RuntimeWork).GetMethod(nameof(Instantiated))!.MakeGenericMethod(NewType())
        .CreateDelegate<Func<int, int>>()(1);

    [MethodImpl(Kept)]
    static void Throw()
    {
        for (int i = 0; i < 20; i++)
        {
            try { throw new InvalidOperationException(); }
            catch (InvalidOperationException) { }
        }
    }

    [MethodImpl(Kept)]
    static void Allocate()
    {
        for (int i = 0; i < Steps; i++)
            sink = i % 3 == 0 ? new Node() : i % 3 == 1 ? new byte[i % 64] : new string('x', 1 + i % 16);
    }

    [MethodImpl(Kept | MethodImplOptions.AggressiveOptimization)]
    static void Lock()
    {
        for (int i = 0; i < Steps; i++)
        {
            lock (shapes)
                hash++;
        }
    }

    [MethodImpl(Kept | MethodImplOptions.AggressiveOptimization)]
    static void Store()
    {
        Node first = new(), second = new();
        for (int i = 0; i < Steps; i++)
        {
            first.Next = second;
            second.Next = first;
        }
        sink = first;
    }

    static readonly IShape[] shapes = { new Shape<int>(), new Shape<long>(), new Shape<byte>(), new Shape<char>() };

    static readonly IShape boxed = new Square(), boxedGeneric = new Square<string>();
    static readonly Func<int, int, int> add = Add;
    static readonly Func<int, int> measure = Length<string>;

    static int Add(int first, int second) => first + second;

    static int Length<T>(int count) => count;

    [MethodImpl(Kept | MethodImplOptions.AggressiveOptimization)]
    static void Dispatch()
    {
        int sum = 0;
        for (int i = 0; i < Steps; i++)
            sum += shapes[i % shapes.Length].Corners + shapes[0].Corners + boxed.Corners + boxedGeneric.Corners
                + add(i, 1) + measure(i);
        sink = sum;
    }

    [MethodImpl(Kept | MethodImplOptions.AggressiveOptimization)]
    static void Compute()
    {
        for (int i = 0; i < Steps; i++)
            hash = hash * 31 + i;
    }
}
