// Scenarios in which it matters when things happen. They print times as nanoseconds since the Unix epoch.
using System.Runtime.CompilerServices;
using static Totals.Program;

namespace Totals;

static class Timed
{
    const MethodImplOptions Whole = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    const int Requests = 600;
    const double RequestSeconds = 0.005, StallSeconds = 2;

    static readonly object index = new();
    static long sink;
    static object? garbage;

    static long Now() => (DateTime.UtcNow - DateTime.UnixEpoch).Ticks * 100;

    [MethodImpl(Whole)]
    static void HandleRequest()
    {
        for (double end = ThreadCpu() + RequestSeconds * 1e9; ThreadCpu() < end;)
            for (int i = 0; i < 100_000; i++)
                sink = sink * 31 + i;
    }

    [MethodImpl(Whole)]
    static void RebuildIndex()
    {
        for (double end = ThreadCpu() + StallSeconds * 1e9; ThreadCpu() < end;)
            for (int i = 0; i < 100_000; i++)
                sink = sink * 33 + i;
    }

    static void Maintain()
    {
        lock (index)
        {
            Say("stall.start", Now());
            RebuildIndex();
            Say("stall.end", Now());
        }
    }

    // A service that runs for Seconds, or for five if that is less. Its requests use three seconds of CPU time. Once,
    // another thread holds their lock for two.
    public static void Stall()
    {
        var rest = TimeSpan.FromSeconds(Math.Max(0, (Seconds - StallSeconds) / Requests - RequestSeconds));
        var maintenance = new Thread(Maintain) { Name = "maintenance" };
        Thread.CurrentThread.Name = "server";
        for (int request = 0; request < Requests; request++)
        {
            if (request == Requests / 2)
            {
                maintenance.Start();
                Thread.Sleep(50);
            }
            lock (index)
                HandleRequest();
            Thread.Sleep(rest);
        }
        maintenance.Join();
    }

    static long Paused() =>
#if NET7_0_OR_GREATER
        GC.GetTotalPauseDuration().Ticks * 100;
#else
        0;
#endif

    // Makes garbage beside a heap that lives on, so that there are collections of every generation.
    static void MakeGarbage()
    {
        var kept = new object[200_000];
        var random = new Random(1);
        for (double end = ThreadCpu() + Seconds * 1e9; ThreadCpu() < end;)
        {
            for (int i = 0; i < 100_000; i++)
                garbage = kept[random.Next(kept.Length)] = new byte[100];
            if (random.Next(8) == 0)
                GC.Collect(2, GCCollectionMode.Forced, blocking: random.Next(2) == 0);
        }
    }

    static void Measure(Action work)
    {
        (int collections, long paused) = (GC.CollectionCount(0), Paused());
        work();
        GC.Collect(); // this waits for any background collection
        Say("collections", GC.CollectionCount(0) - collections);
        Say("paused", Paused() - paused);
    }

    public static void Pauses() => Measure(MakeGarbage);

    public static void BriefPauses() => Measure(() =>
    {
        for (int i = 0; i < 20_000 * Seconds; i++)
            GC.Collect(0);
    });

    public static void PausesWhenAttached()
    {
        MakeGarbage();
        GC.Collect();
        Say("ready", 1);
        Console.In.ReadToEnd();
        Pauses();
    }
}
