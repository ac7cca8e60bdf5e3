// Usage: stepped WARM_UPS
// The .NET workload. It has the observer single-step each scenario. It then checks the situations that stepping cannot
// reach, by comparing jitunwind's frames with the runtime's own stack trace.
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
