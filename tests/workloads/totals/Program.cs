// Usage: totals SCENARIO SECONDS
// Runs one scenario, which measures its own work and prints each total as "name number".
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Totals;

static class Program
{
    public const MethodImplOptions Kept = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;
    public static double Seconds;

    [DllImport("libc")] static extern unsafe int clock_gettime(int clock, long* time);

    public static unsafe double ThreadCpu()
    {
        const int ThreadClock = 3;
        long* time = stackalloc long[2];
        clock_gettime(ThreadClock, time);
        return time[0] * 1e9 + time[1];
    }

    // Keeps the CPU busy, and returns the CPU time that it used, in nanoseconds.
    [MethodImpl(Kept)]
    public static double Spin(double seconds)
    {
        double start = ThreadCpu();
        while (ThreadCpu() - start < seconds * 1e9)
            Thread.SpinWait(1000);
        return ThreadCpu() - start;
    }

    public static void Say(string name, object value) => Console.WriteLine($"{name} {value}");

    public static List<Thread> Start(params Action[] bodies)
    {
        var threads = bodies.Select(body => new Thread(() => body()) { IsBackground = true }).ToList();
        threads.ForEach(thread => thread.Start());
        return threads;
    }

    public static void Together(params Action[] bodies) => Start(bodies).ForEach(thread => thread.Join());

    // Waits until the agent has subscribed to the runtime's events. Allocations and locks are not sampled before that.
    public static void WaitForEvents()
    {
        for (int i = 0; i < 2400 && !EventSource.GetSources().Any(source => source.Name.EndsWith("DotNETRuntime") && source.IsEnabled()); i++)
            Thread.Sleep(50);
    }

    static int Main(string[] arguments)
    {
        Seconds = double.Parse(arguments[1]);
        Action scenario = arguments[0] switch
        {
            "time" => Known.Time, "events" => Known.Events, "sample" => Known.SomeOfEach, "serve" => Known.Serve,
            "stacks" => Known.ManyStacks, "bulky" => Known.Bulky, "collect" => Known.Collect,
            "stall" => Timed.Stall, "pauses" => Timed.Pauses, "brief-pauses" => Timed.BriefPauses,
            "attached-pauses" => Timed.PausesWhenAttached,
            "burst" => Known.Burst, "replica" => Known.Replica, "attached" => Known.Attached,
            "threads" => Elusive.Threads, "orphans" => Elusive.WithoutFirstThread, "garbage" => Elusive.Garbage,
            "rare" => Elusive.RareEvents, "lock" => Elusive.ManagedLock, "libraries" => Elusive.Libraries,
            "crowd" => Known.Crowd, "blocked" => Blocked.InEveryWay, "timeouts" => Blocked.Timeouts,
            "requests" => Labelled.Requests, "labels" => Labelled.OfEachKind, "credentials" => Labelled.Credentials,
            "configure" => Operated.Configure, "health" => Operated.Health,
            "package" => Package.Use, "toggles" => Package.Toggle,
            _ => throw new ArgumentException(arguments[0]),
        };
        scenario();
        return 3;
    }
}
