// Runs the call tree from tree.py on the thread that probe.c starts, while the main thread forces garbage collections.
using System.Runtime.InteropServices;

[module: System.Runtime.CompilerServices.SkipLocalsInit]

namespace CallTree;

public unsafe interface INode
{
    int Run(int* marker, int x);
}

public unsafe delegate int Call(int* marker, int x);

public static unsafe class Program
{
    public static object? Sink;

    [DllImport("probe")]
    public static extern int hop_outer(delegate* unmanaged<int*, int, int> callback, int* marker, int x);

    [DllImport("probe")]
    static extern void probe_start(delegate* unmanaged<int*, int, int> root, int samples);

    [DllImport("probe")]
    static extern int probe_finish([MarshalAs(UnmanagedType.LPUTF8Str)] string path);

    [DllImport("probe")]
    static extern int probe_is_warm();

    static void Main(string[] arguments)
    {
        Objects.Create();
        probe_start(&Node0.Run, int.Parse(arguments[0]));
        if (arguments[0] == "0")
        {
            SpinWait.SpinUntil(() => probe_is_warm() != 0);
            Thread.Sleep(1000); // for the hot methods to be compiled again
            Console.WriteLine("ready");
        }
        while (probe_finish(arguments[^1]) == 0)
        {
            var watch = System.Diagnostics.Stopwatch.StartNew();
            GC.Collect(0);
            // A collection is slow under emulation, so sleep long enough that the tree gets most of the time.
            Thread.Sleep(10 + 3 * (int)watch.ElapsedMilliseconds);
        }
    }
}
