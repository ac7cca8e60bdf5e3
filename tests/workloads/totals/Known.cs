// Scenarios that measure their own totals, so that a test can compare a profile with them.
using System.Diagnostics;
using System.IO.Pipes;
using System.Runtime.CompilerServices;
using static Totals.Program;

namespace Totals;

sealed class Small
{
    public long First = 1, Second = 2, Third = 3, Fourth = 4; // 48 bytes, with the header
}

static class Known
{
    static object? garbage;
    static readonly List<object> kept = new();
    static readonly object gate = new();

    static void Timed(string name, Action action)
    {
        var watch = Stopwatch.StartNew();
        action();
        Say(name, watch.Elapsed.TotalSeconds * 1e9);
    }

    [MethodImpl(Kept)] static void Compute() => Say("cpu.Compute", Spin(Seconds));
    [MethodImpl(Kept)] static void Sleep() => Thread.Sleep(TimeSpan.FromSeconds(Seconds));
    [MethodImpl(Kept)] static void Idle() => Thread.Sleep(Timeout.Infinite);

    [MethodImpl(Kept)] static void Read(Stream pipe) => pipe.ReadByte();

    public static void Time()
    {
        Start(Enumerable.Repeat<Action>(Idle, 100).ToArray());
        using var pipe = new AnonymousPipeServerStream(PipeDirection.In);
        Say("started", 1);
        Together(() => Timed("wall.Compute", Compute), () => Timed("wall.Read", () => Read(pipe)), () =>
        {
            Timed("wall.Sleep", Sleep);
            pipe.ClientSafePipeHandle.Dispose();
        });
    }

    [MethodImpl(Kept)] static void Doze(int milliseconds) => Thread.Sleep(milliseconds);

    // Each thread wakes often enough that its stack must be walked again and again.
    public static void Crowd()
    {
        long dozed = 0;
        var stop = new CancellationTokenSource();
        var crowd = Start(Enumerable.Range(0, 1000).Select(number => (Action)(() =>
        {
            while (!stop.IsCancellationRequested)
            {
                long start = Stopwatch.GetTimestamp();
                Doze((int)(Seconds * 50) + number % 100);
                Interlocked.Add(ref dozed, Stopwatch.GetTimestamp() - start);
            }
        })).ToArray());
        Timed("wall.Compute", Compute);
        stop.Cancel();
        crowd.ForEach(thread => thread.Join());
        Say("wall.Doze", dozed * 1e9 / Stopwatch.Frequency);
    }

    static void Allocate(string name, int count, Action allocate)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        allocate();
        Say($"bytes.{name}", GC.GetAllocatedBytesForCurrentThread() - before);
        Say($"objects.{name}", count);
    }

    // Spreads the calls over time, as in a service, rather than making them all at once.
    static void Paced(int count, Action action)
    {
        for (int batch = 0; batch < 100; batch++)
        {
            for (int i = 0; i < count / 100; i++)
                action();
            Thread.Sleep(TimeSpan.FromSeconds(Seconds / 100));
        }
    }

    [MethodImpl(Kept)] static void DropSmall() => garbage = new Small();
    [MethodImpl(Kept)] static void DropLarge() => garbage = new byte[200000];
    [MethodImpl(Kept)] static void KeepSmall() => kept.Add(new long[29]);
    [MethodImpl(Kept)] static void KeepLarge() => kept.Add(new byte[150000]);
    [MethodImpl(Kept)] static void Throw() => throw new TimeoutException();

    static void Catch()
    {
        try { Throw(); }
        catch (TimeoutException) { }
    }

    [MethodImpl(Kept)]
    static double Contend()
    {
        var watch = Stopwatch.StartNew();
        lock (gate)
            return watch.Elapsed.TotalSeconds * 1e9;
    }

    static void Contention(int count)
    {
        using var held = new SemaphoreSlim(0);
        using var done = new SemaphoreSlim(0);
        Together(() =>
        {
            for (int i = 0; i < count; i++)
            {
                lock (gate)
                {
                    held.Release();
                    Thread.Sleep(50);
                }
                done.Wait();
            }
        }, () =>
        {
            double total = 0;
            int waits = 0;
            for (int i = 0; i < count; i++)
            {
                held.Wait();
                double wait = Contend();
                total += wait;
                waits += wait > 1e6 ? 1 : 0;
                done.Release();
            }
            Say("lock_time.Contend", total);
            Say("lock_count.Contend", waits);
        });
    }

    public static void Events()
    {
        WaitForEvents();
        kept.Capacity = 1000000;
        Allocate("DropSmall", 4000000, () => Paced(4000000, DropSmall));
        Allocate("DropLarge", 1000, () => Paced(1000, DropLarge));
        Allocate("KeepSmall", 800000, () => Paced(800000, KeepSmall));
        Allocate("KeepLarge", 1000, () => Paced(1000, KeepLarge));
        Paced(2500, Catch);
        Paced(2500, Catch);
        Say("exception.Throw", 5000);
        Contention(20);
        garbage = null;
        GC.Collect();
    }

    // Waits until standard input is closed, and then does measured work for every type of profile.
    public static void Attached()
    {
        Say("ready", 1);
        Console.In.ReadToEnd();
        WaitForEvents();
        Thread.Sleep(500);
        Together(Compute, () => Timed("wall.Sleep", Sleep), () => Allocate("DropSmall", 4000000, () => Paced(4000000, DropSmall)));
        Together(() => Allocate("KeepLarge", 1000, () => Paced(1000, KeepLarge)), () => Paced(200, Catch), () => Contention(20));
        Say("exception.Throw", 200);
        GC.Collect();
    }

    public static void SomeOfEach()
    {
        WaitForEvents();
        for (int i = 0; i < 30; i++)
            KeepLarge();
        Catch();
        Contention(3);
        Compute();
        GC.Collect();
    }

    // Does a little work continuously, until standard input is closed.
    public static void Serve()
    {
        Start(() =>
        {
            for (; ; Thread.Sleep(20))
            {
                Catch();
                Spin(Seconds);
            }
        });
        Say("ready", 1);
        Console.In.ReadToEnd();
    }

    [MethodImpl(Kept)] static void Left(int path, int depth) => Branch(path, depth);
    [MethodImpl(Kept)] static void Right(int path, int depth) => Branch(path, depth);

    [MethodImpl(Kept)]
    static void Branch(int path, int depth)
    {
        if (depth == 0)
            garbage = new byte[4000000];
        else if (path % 2 == 0)
            Left(path / 2, depth - 1);
        else
            Right(path / 2, depth - 1);
    }

    // Each allocation is large enough to be sampled for certain.
    public static void ManyStacks()
    {
        WaitForEvents();
        for (int path = 0; path < 17000; path++)
            Branch(path, 15);
        Branch(0, 505);
    }

    static IDisposable Noise() =>
        Jitunwind.Profiler.Scope("noise", Convert.ToBase64String(System.Security.Cryptography.RandomNumberGenerator.GetBytes(1500)));

    // Makes every period's profile hold megabytes of data that does not compress.
    public static void Bulky()
    {
        WaitForEvents();
        for (int i = 0; i < 2400; i++)
        {
            using (Noise())
                Branch(0, 0);
            if (i % 24 == 0)
                Thread.Sleep(TimeSpan.FromSeconds(Seconds / 100));
        }
    }

    public static void Burst()
    {
        Bulky();
        Seconds = 0.005;
        Serve();
    }

    // Makes a profile as large as a busy service's, with little CPU time, until standard input is closed.
    public static void Replica()
    {
        WaitForEvents();
        Start(() =>
        {
            for (; ; Thread.Sleep(60))
            {
                using (Noise())
                    garbage = GC.AllocateUninitializedArray<byte>(400000);
            }
        });
        Say("ready", 1);
        Console.In.ReadToEnd();
    }

    public static void Collect()
    {
        kept.AddRange(Enumerable.Range(0, 1000000).Select(_ => new Small()));
        for (var watch = Stopwatch.StartNew(); watch.Elapsed.TotalSeconds < Seconds;)
            GC.Collect();
    }
}
