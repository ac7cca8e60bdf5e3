// Usage: stepped WARM_UPS. Hands the scenarios to the observer, then checks the walks that stepping
// cannot follow against the runtime's own stack trace.
using System.Runtime.InteropServices;

namespace Stepped;

static unsafe class Program
{
    static int warmUps;

    [DllImport("observer")]
    static extern void observer_run(delegate* unmanaged<int, int, int> scenario, int count);

    [UnmanagedCallersOnly]
    static int Run(int number, int isStepped)
    {
        var (scenario, staysCold) = Scenarios.All[number];
        for (int i = 0; i < (isStepped != 0 ? 1 : staysCold ? 0 : warmUps); i++)
        {
            scenario();
            if (isStepped == 0 && i % 35 == 34)
                Thread.Sleep(300); // for the background compiler
        }
        return Scenarios.Long.Contains(scenario) ? 5 : 1;
    }

    static void Main(string[] arguments)
    {
        warmUps = int.Parse(arguments[0]);
        observer_run(&Run, Scenarios.All.Length);
        Traces.CheckAll();
        Suspensions.CheckAll();
    }
}
