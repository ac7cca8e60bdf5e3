// Compares jitunwind's frames with the runtime's stack trace of a thread, while a garbage collection is stopping it.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Stepped;

static class Suspensions
{
    const MethodImplOptions Jitted = NoInlining | AggressiveOptimization;
    const int Wanted = 25, MostCollections = 5000;
    static volatile bool isWatched, isDone;
    static List<string> runtime = new();
    static long sink = 7;

    [DllImport("observer")] static extern void watch_suspensions(int wanted);
    [DllImport("observer")] static extern void stop_watching();
    [DllImport("observer")] static extern int suspensions_seen(int kind);
    [DllImport("observer")] static extern nint suspension_trace(int number);

    // This method has no loop or call, and so no safe point to stop at. The runtime hijacks its return address instead.
    [MethodImpl(Jitted)]
    static long Divides(long x) => (((long.MaxValue / (x | 1)) / (x | 3) + long.MaxValue / (x | 5)) / (x | 7)) & 0xff;

    // The runtime can stop a loop with no calls at any instruction. The thread then waits in the runtime's signal
    // handler.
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
        watch_suspensions(Wanted);
        for (isWatched = true; !isDone;)
            sink = Spins(Divides(sink));
        stop_watching();
    }

    [MethodImpl(Jitted)] static void Middle() { Inner(); sink++; }
    [MethodImpl(Jitted)] static void Outer() { Middle(); sink++; }

    static bool HasSeenEnough() => Math.Min(suspensions_seen(0), suspensions_seen(1)) >= Wanted;

    public static void CheckAll()
    {
        var thread = new Thread(Outer);
        thread.Start();
        SpinWait.SpinUntil(() => isWatched);
        for (int i = 0; i < MostCollections && !HasSeenEnough(); i++)
        {
            GC.Collect(0);
            Thread.Sleep(1);
        }
        isDone = true;
        thread.Join();
        Traces.Report("suspensions", HasSeenEnough(), $"{suspensions_seen(0)} hijacked, {suspensions_seen(1)} suspended");
        for (int i = 0; Marshal.PtrToStringUTF8(suspension_trace(i)) is string text; i++)
        {
            var methods = Traces.Methods(text, typeof(Suspensions))
                .SkipWhile((method, depth) => depth == 0 && method is nameof(Divides) or nameof(Spins));
            Traces.Report("suspension", Traces.IsComplete(text) && methods.SequenceEqual(runtime), text.Replace('\n', ' '));
        }
    }
}
