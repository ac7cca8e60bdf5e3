// Scenarios with time and events that a profiler can easily miss, invent or misname.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static Totals.Program;

namespace Totals;

static unsafe class Elusive
{
    [DllImport("helper")] static extern void helper_spin_on_native_thread(int milliseconds);
    [DllImport("helper")] static extern void helper_spin_with_signals_blocked(int milliseconds);
    [DllImport("helper")] static extern void helper_block_signal(int blocks);
    [DllImport("helper")] static extern void helper_end_this_thread();
    [DllImport("libc")] static extern void exit(int status);

    static object? garbage;
    static readonly List<object> kept = new();

    static void OnThread(string name, Action body)
    {
        var thread = new Thread(() => body()) { Name = name };
        thread.Start();
        thread.Join();
    }

    [MethodImpl(Kept)] static double Brief() => Spin(0.002);
    [MethodImpl(Kept)] static void Unblocked() => Spin(Seconds / 2);

    public static void Threads()
    {
        Thread.CurrentThread.Name = "first";
        helper_spin_with_signals_blocked((int)(Seconds * 1000));
        OnThread("a name that is longer than the kernel's", () =>
        {
            Spin(Seconds / 4);
            helper_block_signal(1);
            Say("cpu.Blocked", Spin(Seconds));
            helper_block_signal(0);
            Unblocked();
        });
        double brief = 0;
        while (brief < 3e9 * Seconds)
            OnThread("brief", () => brief += Brief());
        Say("cpu.Brief", brief);
        for (int i = 0; i < 250 * Seconds; i++)
            helper_spin_on_native_thread(2);
    }

    [MethodImpl(Kept)] static void Outlive() => Thread.Sleep(TimeSpan.FromSeconds(Seconds));

    public static void WithoutFirstThread()
    {
        Start(() =>
        {
            Thread.Sleep(500);
            Outlive();
            exit(3);
        });
        helper_end_this_thread();
    }

    [MethodImpl(Kept)] static void Early() => kept.Add(new byte[10_000_000]);
    [MethodImpl(Kept)] static void Keep(int size) => kept.Add(new byte[size]);
    [MethodImpl(Kept)] static void Drop(int size) => garbage = new byte[size];

    // Keeping this much alive makes the runtime use background collections. After the last of those, only the young
    // generations are collected.
    public static void Garbage()
    {
        WaitForEvents();
        for (int i = 0; i < 600; i++)
            Keep(200_000);
        GC.Collect();
        for (int i = 0; i < 3; i++)
        {
            Drop(1000);
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            Thread.Sleep(300);
        }
        for (int i = 0; i < 50; i++)
            Drop(200_000);
        GC.Collect(0);
        for (int i = 0; i < 5000; i++)
            Drop(1000);
        garbage = null;
    }

    [MethodImpl(Kept)] static void Common() => throw new FormatException();
    [MethodImpl(Kept)] static void RarePlace() => throw new FormatException();
    [MethodImpl(Kept)] static void Either(bool isRare) => throw (isRare ? new TimeoutException() : new FormatException());

    static void Catch(Action thrower)
    {
        try { thrower(); }
        catch (SystemException) { }
    }

    public static void RareEvents()
    {
        Thread.Sleep(TimeSpan.FromSeconds(Seconds));
        Early();
        for (int i = 1; i <= 6000; i++)
        {
            Catch(Common);
            Catch(() => Either(i % 1000 == 0));
            if (i % 1000 == 0)
                Catch(RarePlace);
        }
    }

#if NET9_0_OR_GREATER
    static readonly Lock gate = new();

    [MethodImpl(Kept)]
    static void WaitForLock()
    {
        var watch = System.Diagnostics.Stopwatch.StartNew();
        gate.Enter();
        Say("lock_time", watch.Elapsed.TotalSeconds * 1e9);
        gate.Exit();
    }

    public static void ManagedLock()
    {
        gate.Enter();
        var waiter = Start(WaitForLock)[0];
        Thread.Sleep(TimeSpan.FromSeconds(Seconds));
        gate.Exit();
        waiter.Join();
    }
#else
    public static void ManagedLock() => throw new NotSupportedException();
#endif

    static void Call(nint library, string name) =>
        ((delegate* unmanaged<double, void>)NativeLibrary.GetExport(library, name))(Seconds);

    // This scenario loads the builds of tests/programs/named.c from the current directory.
    public static void Libraries()
    {
        string Here(string name) => Path.GetFullPath($"named-{name}.so");
        nint first = NativeLibrary.Load(Here("first"));
        Thread.Sleep(1200);
        File.Move(Here("spare"), Here("first"), overwrite: true);
        Call(first, "named_compute");
        NativeLibrary.Free(first);

        nint second = NativeLibrary.Load(Here("second"));
        Call(second, "named_compute");

        nint bare = NativeLibrary.Load(Here("bare"));
        File.Delete(Here("bare"));
        Call(bare, "named_compute");
        Call(bare, "named_sleep");
    }
}
