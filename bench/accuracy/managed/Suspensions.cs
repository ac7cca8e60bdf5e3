// While a collection stops a thread, jitunwind's frames against the runtime's trace of that thread.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Stepped;

static class Suspensions
{
    const MethodImplOptions Jitted = NoInlining | AggressiveOptimization;
    const int Wanted = 25, MostCollections = 5000;
    static readonly string[] Kinds = { "hijacked", "suspended" };
    static volatile bool isWatched, isDone;
    static List<string> runtime = new();
    static long sink = 7;

    [DllImport("observer")] static extern void watch_suspensions();
    [DllImport("observer")] static extern nint suspension_trace(int kind, int number);

    // With no loop or call it has no place to stop, so its return address is hijacked.
    [MethodImpl(Jitted)]
    static long Divides(long x) => (((long.MaxValue / (x | 1)) / (x | 3) + long.MaxValue / (x | 5)) / (x | 7)) & 0xff;

    // A loop with no call can be stopped anywhere, inside the runtime's signal handler.
    [MethodImpl(Jitted)]
    static long Spins(long x)
    {
        for (int i = 0; i < 4; i++)
            x = long.MaxValue / (x | 1) & 0xff;
        return x;
    }

    [MethodImpl(Jitted)]
    static void Inner()
    {
        runtime = Traces.Methods(new StackTrace(), typeof(Suspensions));
        watch_suspensions();
        for (isWatched = true; !isDone;)
            sink = Spins(Divides(sink));
    }

    [MethodImpl(Jitted)] static void Middle() { Inner(); sink++; }
    [MethodImpl(Jitted)] static void Outer() { Middle(); sink++; }

    static IEnumerable<string> Taken(int kind) => Enumerable.Range(0, Wanted)
        .Select(number => Marshal.PtrToStringUTF8(suspension_trace(kind, number))).OfType<string>();

    public static void CheckAll()
    {
        var thread = new Thread(Outer);
        thread.Start();
        SpinWait.SpinUntil(() => isWatched);
        for (int i = 0; i < MostCollections && Math.Min(Taken(0).Count(), Taken(1).Count()) < Wanted; i++)
        {
            GC.Collect(0);
            Thread.Sleep(1);
        }
        isDone = true;
        thread.Join();
        foreach (var (name, kind) in Kinds.Select((name, kind) => (name, kind)))
        {
            var wrong = Taken(kind).Where(text => !Traces.IsComplete(text) || !Traces.Methods(text, typeof(Suspensions))
                .SkipWhile((method, depth) => depth == 0 && method is nameof(Divides) or nameof(Spins)).SequenceEqual(runtime));
            Traces.Report(name, Taken(kind).Count() == Wanted && !wrong.Any(),
                          $"{Taken(kind).Count()} walks {wrong.FirstOrDefault()?.Replace('\n', ' ')}");
        }
    }
}
