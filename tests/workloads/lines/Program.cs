// Usage: lines SCENARIO MILLISECONDS. Runs the cases from sites.py, or the methods in Names.cs, for that much CPU time each.
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Lines;

static unsafe class Program
{
    const int ThreadCpuClock = 3;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long* time);

    static double CpuMilliseconds()
    {
        long* time = stackalloc long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1e3 + time[1] / 1e6;
    }

    public static void Repeat(double milliseconds, Action work)
    {
        work(); // compiling does not count
        for (double end = CpuMilliseconds() + milliseconds; CpuMilliseconds() < end;)
            work();
    }

    static void RunCases(Assembly assembly, double milliseconds)
    {
        var cases = (Func<int, long>[])assembly.GetType("Sites.Cases")!.GetMethod("All")!.Invoke(null, null)!;
        foreach (var one in cases)
            Repeat(milliseconds, () => one(20000));
    }

    // The context is unloaded at once, unless it is kept.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunPlugin(double milliseconds, List<AssemblyLoadContext>? kept)
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        kept?.Add(context);
        RunCases(context.LoadFromAssemblyPath(Path.Combine(AppContext.BaseDirectory, "embedded.dll")), milliseconds);
    }

    static readonly List<AssemblyLoadContext> Kept = new();

    static void Main(string[] arguments)
    {
        double milliseconds = double.Parse(arguments[1]);
        switch (arguments[0])
        {
            case "own":
                RunCases(typeof(Program).Assembly, milliseconds);
                break;
            case "embedded":
                RunPlugin(milliseconds, Kept);
                break;
            case "unload":
                for (int round = 0; round < int.Parse(arguments[2]); round++)
                {
                    RunPlugin(milliseconds, null);
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
                break;
            case "pause": // for the test to change the PDB, after it has been used
                Names.CallOverloads(milliseconds);
                Console.WriteLine("paused");
                Console.ReadLine();
                RunCases(typeof(Program).Assembly, milliseconds / 10);
                break;
            default:
                Names.CallOverloads(milliseconds);
                Names.CauseEvents(milliseconds);
                break;
        }
    }
}
