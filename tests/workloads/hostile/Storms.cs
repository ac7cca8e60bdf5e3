// The storms. Each method does one round of something that has crashed or hung a profiler, and checks its own result.
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Hostile;

static class Storms
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    static object? kept;
    static int names;
    public static int Assemblies;

    public static readonly Dictionary<string, Action> All = new()
    {
        ["faults"] = Faults, ["collections"] = Collections, ["threads"] = Threads, ["dynamic"] = DynamicMethods,
        ["collectible"] = CollectibleAssemblies, ["libraries"] = Libraries, ["children"] = Children,
        ["recursion"] = () => Require(Recurse(10000) == 10000), ["locks"] = Locks,
        ["instantiations"] = Instantiations, ["stalls"] = () => host_sleep(20),
        ["awaits"] = () => Require(Fork(4).Result == 16),
        ["leak"] = () => { Marshal.WriteByte(Marshal.AllocHGlobal(4096), 1); Thread.Sleep(1); },
    };

    public static void Require(bool condition)
    {
        if (!condition)
            Environment.FailFast("the program computed something wrong");
    }

    [MethodImpl(Kept)]
    public static int Spin(int turns)
    {
        int sum = 0;
        for (int i = 0; i < turns; i++)
            sum = sum * 31 + i;
        return sum | 1;
    }

    [MethodImpl(Kept)]
    static int Dereference(int[]? array) => array!.Length;

    static void Faults()
    {
        int caught = 0;
        for (int i = 0; i < 100; i++)
        {
            try { Dereference(null); }
            catch (NullReferenceException) { caught++; }
        }
        Require(caught == 100);
    }

    static void Collections()
    {
        var lists = Enumerable.Range(0, 200).Select(size => Enumerable.Range(0, size).ToList()).ToList();
        kept = new byte[100000];
        GC.Collect(Environment.TickCount % 3);
        Require(lists.Sum(list => list.Sum()) == 1313400);
    }

    static void Locks()
    {
        int sum = 0;
        Parallel.For(0, 8, _ =>
        {
            lock (All)
                sum += Spin(200000) & 1;
        });
        lock (All)
            Require(sum == 8 && Spin(200000) != 0);
    }

    // The boxes of these two are allocated, pooled and moved while samples follow them.
    static async Task<int> Fork(int depth)
    {
        await Task.Yield();
        kept = new byte[20000];
        return depth == 0 ? await Pooled() : (await Task.WhenAll(Fork(depth - 1), Fork(depth - 1)).ConfigureAwait(false)).Sum();
    }

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    static async ValueTask<int> Pooled()
    {
        await Task.Yield();
        return Spin(100000) & 1;
    }

    static void Threads()
    {
        var threads = Enumerable.Range(0, 4).Select(_ => new Thread(() => Spin(20000))).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    static void EmitCall(ILGenerator code, int added)
    {
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Call, typeof(Program).GetMethod(nameof(Program.Spin))!);
        code.Emit(OpCodes.Ldc_I4, added);
        code.Emit(OpCodes.Add);
        code.Emit(OpCodes.Ret);
    }

    public static void CallDynamic(string name, int turns)
    {
        var method = new DynamicMethod(name, typeof(int), new[] { typeof(int) });
        int added = Interlocked.Increment(ref names);
        EmitCall(method.GetILGenerator(), added);
        Require(method.CreateDelegate<Func<int, int>>()(turns) == Spin(turns) + added);
    }

    static void Forget()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    static void DynamicMethods()
    {
        for (int i = 0; i < 50; i++)
            CallDynamic($"Emitted{i}", 5000);
        Forget();
    }

    static void CollectibleAssemblies()
    {
        Interlocked.Increment(ref Assemblies);
        var type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Plugin").DefineType("Plugin");
        EmitCall(type.DefineMethod("Run", MethodAttributes.Public | MethodAttributes.Static, typeof(int),
            new[] { typeof(int) }).GetILGenerator(), 0);
        Require(type.CreateType()!.GetMethod("Run")!.CreateDelegate<Func<int, int>>()(200000) == Spin(200000));
        Forget();
    }

    [MethodImpl(Kept)]
    public static int Generic<T>() => new Dictionary<string, T> { ["key"] = default! }.Count;

    // These methods belong to assemblies that stay, but their code goes with the type.
    static void Instantiations()
    {
        var type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Values"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Values").DefineType("Value", TypeAttributes.Public | TypeAttributes.Sealed, typeof(ValueType));
        Require(typeof(Storms).GetMethod(nameof(Generic))!.MakeGenericMethod(type.CreateType()!).CreateDelegate<Func<int>>()() == 1);
        Forget();
    }

    // The runtime cannot suspend its threads until this call returns.
    [DllImport("host"), SuppressGCTransition]
    static extern void host_sleep(int milliseconds);

    [UnmanagedCallersOnly]
    static void CalledBack(nint rest) => Spin(50000);

    static unsafe void Libraries()
    {
        foreach (string name in new[] { "plugin-200.so", "plugin-400.so" })
        {
            nint library = NativeLibrary.Load(name);
            ((delegate* unmanaged<delegate* unmanaged<nint, void>, void>)NativeLibrary.GetExport(library, "plugin"))(&CalledBack);
            NativeLibrary.Free(library);
        }
    }

    [DllImport("host")]
    static extern int host_fork_and_wait();

    static void Children()
    {
        Require(host_fork_and_wait() == 7);
        using var child = Process.Start(new ProcessStartInfo("sh", "-c \"exit 5\"") { Environment = { ["LD_PRELOAD"] = "", ["LD_LIBRARY_PATH"] = "" } })!;
        child.WaitForExit();
        Require(child.ExitCode == 5);
    }

    [MethodImpl(Kept)]
    public static int Recurse(int depth) => depth == 0 ? Spin(200000) * 0 : Recurse(depth - 1) + 1;
}
