// Scenarios that work without a profiler, but that a careless profiler would crash or stall.
using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Hostile;

public static class Fragile
{
    [DllImport("gowork")] static extern void go_work();
    [DllImport("host")] static extern void host_burn(double seconds);
    [DllImport("host")] static extern void host_run_with_room(long size, long room, double secondsBefore, double seconds);
    [DllImport("host")] static extern void host_reset_signals();
    [DllImport("host")] static extern int host_count_timers();
    [DllImport("host")] static extern int host_count_interruptions(double seconds);
    [DllImport("host")] static extern int host_fork_while_labelling();

    static void For(double seconds, Action turn)
    {
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
            turn();
    }

    static void OnThreads(int count, Action body)
    {
        var threads = Enumerable.Range(0, count).Select(_ => new Thread(() => body())).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    static void Go(double seconds)
    {
        go_work();
        Console.WriteLine("ready");
        For(seconds, go_work);
    }

    static void Reset(double seconds)
    {
        For(seconds / 2, () => { host_reset_signals(); host_burn(0.001); });
        host_burn(seconds / 2);
        For(seconds, () => Storms.CallDynamic("AfterReset", 1000000));
    }

    static void Collect(double seconds)
    {
        var collector = new Thread(() => For(seconds, () => { GC.Collect(); Thread.Sleep(20); }));
        collector.Start();
        OnThreads(40, () => For(seconds, () => Storms.Spin(100000)));
        collector.Join();
    }

    static void CountTimers(double seconds)
    {
        for (int round = 0; round < 30; round++)
            OnThreads(10, () => Storms.Spin(100000));
        host_burn(seconds);
        Console.WriteLine($"{host_count_timers()} timers for {Directory.GetDirectories("/proc/self/task").Length} threads");
    }

    // The child inherits this process's environment, and outlives it.
    static void StartChild(double seconds)
    {
        Process.Start(Environment.ProcessPath!, new[] { "child", $"{seconds}" });
        For(seconds, () => Storms.CallDynamic("InParent", 1000000));
    }

    public static readonly Dictionary<string, Action<double>> All = new()
    {
        ["go"] = Go, ["reset"] = Reset, ["suspensions"] = Collect, ["timers"] = CountTimers, ["parent"] = StartChild,
        ["child"] = seconds => For(2 * seconds, () => Storms.CallDynamic("InChild", 1000000)),
        ["small-stack"] = seconds => host_run_with_room(16 << 10, 800, 0, seconds),
        ["full-stack"] = seconds => host_run_with_room(1 << 20, 800, 0, seconds),
        ["filling-stack"] = seconds => host_run_with_room(1 << 20, 800, seconds, seconds),
        ["interruptions"] = seconds => Console.WriteLine($"{host_count_interruptions(seconds)} interruptions"),
        ["fork"] = _ => Console.WriteLine($"{host_fork_while_labelling()} hung"),
    };
}
