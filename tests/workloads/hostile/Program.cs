// Usage: hostile SCENARIO SECONDS
// The application for the stress tests. SCENARIO is one of those below, or names from Storms.cs joined by "+".
using System.Runtime.InteropServices;

namespace Hostile;

public static class Program
{
    [DllImport("host")] static extern void host_take_signal();
    [DllImport("host")] static extern int host_signals_received();
    [DllImport("host")] static extern void host_send_signal();
    [DllImport("host")] static extern void host_use_every_descriptor();
    [DllImport("host")] static extern void host_crash();
    [DllImport("host")] static extern void host_abort();
    [DllImport("host")] static extern void host_exit();
    [DllImport("host")] static extern double host_cpu_seconds();
    [DllImport("host")] static extern long host_anonymous_kilobytes();
    [DllImport("host")] static extern long host_alternate_stack_room();
    [DllImport("host")] static extern unsafe void host_call_on_new_thread(delegate* unmanaged<void> callback);

    static double seconds;

    public static int Spin(int turns) => Storms.Spin(turns);

    // The duration is measured in CPU time, so that a busy machine gives as many samples as an idle one.
    static void Repeat(Action turn) => Repeat(turn, host_cpu_seconds);

    static void Repeat(Action turn, Func<double> clock)
    {
        double start = clock();
        do
            turn();
        while (clock() - start < seconds);
    }

    static void Busy() => Repeat(() => Spin(100000));

    static List<Thread> Start(IEnumerable<Action> bodies)
    {
        var threads = bodies.Select(body => new Thread(() => body(), 4 << 20) { IsBackground = true }).ToList();
        threads.ForEach(thread => thread.Start());
        return threads;
    }

    // Runs the named storms, and prints the memory in use twenty times. A single storm runs on three threads.
    static void Storm(string[] names)
    {
        long turns = 0;
        var threads = Start(Enumerable.Range(0, Math.Max(3, names.Length)).Select(i => (Action)(() => Repeat(() =>
        {
            Storms.All[names[i % names.Length]]();
            Interlocked.Increment(ref turns);
        }, () => Environment.TickCount64 / 1000.0))));
        long start = Environment.TickCount64;
        for (int part = 1; LeastMemory(threads[0], start + (long)(seconds * 1000 * part / 20)) is long kilobytes; part++)
            Console.WriteLine($"memory {kilobytes} after {turns} turns and {Storms.Assemblies} assemblies");
        threads.ForEach(thread => thread.Join());
        Console.WriteLine($"{turns} turns");
    }

    // The storms' stacks and buffers come and go by megabytes, and a leak raises the floor. Returns null once the thread has ended.
    static long? LeastMemory(Thread thread, long until)
    {
        long least = long.MaxValue;
        do
        {
            if (thread.Join((int)Math.Clamp(until - Environment.TickCount64, 0, 1000)))
                return null;
            least = Math.Min(least, host_anonymous_kilobytes());
        }
        while (Environment.TickCount64 < until);
        return least;
    }

    static void Crowd()
    {
        using var all = new Barrier(2000);
        var threads = Enumerable.Range(0, all.ParticipantCount).Select(_ => new Thread(() =>
        {
            all.SignalAndWait();
            Spin(500000);
        }, 256 << 10)).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    static void PrintRoom()
    {
        Repeat(Storms.All["faults"]);
        Console.WriteLine(host_alternate_stack_room());
    }

    [UnmanagedCallersOnly] static void PrintRoomFromNative() => PrintRoom();
    [UnmanagedCallersOnly] static void Nothing() { }

    // Prints the unused room on the alternate signal stack of the main thread, a managed thread, a thread-pool thread
    // and a native thread.
    static unsafe void Rooms()
    {
        PrintRoom();
        Start(new Action[] { PrintRoom })[0].Join();
        Task.Run(PrintRoom).Wait(int.MaxValue);
        host_call_on_new_thread(&PrintRoomFromNative);
    }

    static unsafe void Mappings()
    {
        for (int round = 0; round < 2; round++)
        {
            for (int i = 0; i < 100; i++)
            {
                Storms.All["threads"]();
                host_call_on_new_thread(&Nothing);
            }
            GC.Collect();
            GC.WaitForPendingFinalizers();
            Console.WriteLine(File.ReadAllLines("/proc/self/maps").Length);
        }
    }

    static void LoseSignal()
    {
        Busy();
        host_take_signal();
        Repeat(() => Storms.CallDynamic("AfterTakeover", 1000000));
        int received = host_signals_received();
        host_send_signal();
        Busy();
        Console.WriteLine($"{host_signals_received() - received} more signals");
    }

    static void Names()
    {
        Repeat(() => Storms.CallDynamic(new string('é', 5000), 1000000));
        Repeat(() => Storms.CallDynamic($"{Guid.NewGuid()}{new string('x', 3900)}", 1000000));
    }

    // These end the program while other threads are being sampled.
    static readonly Dictionary<string, Action> Endings = new()
    {
        ["return"] = () => { }, ["exit"] = () => Environment.Exit(4), ["native-exit"] = host_exit,
        ["unhandled"] = () => throw new InvalidOperationException("on purpose"), ["fail-fast"] = () => Environment.FailFast("on purpose"),
        ["overflow"] = () => Storms.Recurse(int.MaxValue), ["segfault"] = host_crash, ["abort"] = host_abort,
        ["stray-signal"] = host_send_signal,
    };

    static int Main(string[] arguments)
    {
        seconds = double.Parse(arguments[1]);
        switch (arguments[0])
        {
            case "spin": Busy(); break;
            case "room": Rooms(); break;
            case "mappings": Mappings(); break;
            case "crowd": Crowd(); break;
            case "takeover": LoseSignal(); break;
            case "owned": host_send_signal(); Busy(); Console.WriteLine($"{host_signals_received()} signals"); break;
            case "descriptors": Console.WriteLine("ready"); Busy(); host_use_every_descriptor(); Busy(); break;
            case "names": Names(); break;
            case "wait": Busy(); Console.WriteLine("ready"); seconds *= 10; Busy(); break;
            case var name when Fragile.All.ContainsKey(name): Fragile.All[name](seconds); break;
            case var name when Endings.ContainsKey(name):
                Start(Enumerable.Repeat<Action>(() => { while (true) Spin(100000); }, 2));
                Busy();
                Endings[name]();
                break;
            default: Storm(arguments[0].Split('+')); break;
        }
        Console.WriteLine("done");
        return 3;
    }
}
