// Small programs for the agent's tests. The first argument selects one.
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Scenarios;

public static class Program
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    static int sink;

    [DllImport("helper")]
    static extern void helper_spin_on_native_thread(int milliseconds);

    [DllImport("helper")]
    static extern void helper_spin_deep_on_native_thread(int milliseconds);

    [DllImport("helper")]
    static extern void helper_print_stacks();

    [DllImport("helper")]
    static extern long helper_registered_methods();

    [DllImport("libc")]
    static extern void exit(int status);

    [DllImport("libc")]
    static extern void abort();

    [DllImport("libc")]
    static extern int kill(int process, int signal);

    [DllImport("libc")]
    static extern nint strlen(nint text);

    [MethodImpl(Kept)]
    public static int Spin(int milliseconds)
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < milliseconds;)
            for (int i = 0; i < 10000; i++)
                sink = sink * 31 + i;
        return sink;
    }

    static int Main(string[] arguments)
    {
        int amount = arguments.Length > 1 ? int.Parse(arguments[1]) : 0;
        switch (arguments[0])
        {
            case "spin": Spin(amount); break;
            case "threads": Threads(amount); break;
            case "late": Late(helper_spin_on_native_thread, amount); break;
            case "late-deep": Late(helper_spin_deep_on_native_thread, amount); break;
            case "names": Names(amount); break;
            case "churn": Churn(amount); break;
            case "faults": Faults(amount); break;
            case "walk": Outer<int>.Inner.Walk(); break;
            case "native-exit": Spin(amount); exit(7); break;
            case "throw": Spin(amount); throw new InvalidOperationException();
            case "fail-fast": Spin(amount); Environment.FailFast(null); break;
            case "overflow": Spin(amount); Overflow(); break;
            case "abort": Spin(amount); abort(); break;
            case "native-fault": Spin(amount); strlen(1 << 20); break;
            case "hangups": HangUps(amount); break;
            case "move": Directory.SetCurrentDirectory("/"); Spin(amount); break;
            case "work": RuntimeWork.Run(amount, arguments[2..]); break;
            case "emitted": Emitted(); break;
            case "forever": Spin(amount); Console.WriteLine("ready"); Spin(int.MaxValue); break;
            default: throw new ArgumentException(arguments[0]);
        }
        Console.WriteLine("done");
        return 3;
    }

    [MethodImpl(Kept)]
    static void Sleeper() => Thread.Sleep(Timeout.Infinite);

    [MethodImpl(Kept)]
    static int Overflow() => sink == 1 && Environment.ProcessId == 0 ? 0 : Overflow() + 1;

    static void HangUps(int milliseconds)
    {
        const int HangUp = 1;
        int count = 0;
        using var handled = new SemaphoreSlim(0);
        using var registration = PosixSignalRegistration.Create(PosixSignal.SIGHUP, signal =>
        {
            signal.Cancel = ++count == 1;
            handled.Release();
        });
        kill(Environment.ProcessId, HangUp);
        handled.Wait();
        Spin(milliseconds);
        Console.WriteLine("survived");
        kill(Environment.ProcessId, HangUp);
        Thread.Sleep(60000);
    }

    // Each thread starts while the process is idle, which is when the agent scans for new threads least often.
    static void Late(Action<int> spin, int milliseconds)
    {
        for (int i = 0; i < 3; i++)
        {
            Thread.Sleep(1300 + 150 * i);
            spin(milliseconds);
        }
    }

    static void Threads(int milliseconds)
    {
        for (int i = 0; i < 8; i++)
            new Thread(Sleeper) { IsBackground = true }.Start();
        var native = new Thread(() => helper_spin_on_native_thread(milliseconds));
        native.Start();
        Spin(milliseconds);
        native.Join();
    }

    static class Outer<T>
    {
        public static class Inner
        {
            [MethodImpl(Kept)]
            public static int Größe<U>(int milliseconds) => Spin(milliseconds) + 1;

            [MethodImpl(Kept)]
            public static void Walk()
            {
                helper_print_stacks();
                sink++;
            }
        }
    }

    static void Names(int milliseconds)
    {
        Outer<int>.Inner.Größe<KeyValuePair<long, byte>>(milliseconds);
        sink += Dynamic("odd; name\nhere")(milliseconds);
        new List<int> { 2, 1 }.Sort((a, b) => Spin(milliseconds) * 0 + a - b);
    }

    static void EmitSpin(ILGenerator code)
    {
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Call, typeof(Program).GetMethod(nameof(Spin))!);
        code.Emit(OpCodes.Ldc_I4_1);
        code.Emit(OpCodes.Add);
        code.Emit(OpCodes.Ret);
    }

    static Func<int, int> Dynamic(string name)
    {
        var method = new DynamicMethod(name, typeof(int), new[] { typeof(int) });
        EmitSpin(method.GetILGenerator());
        return method.CreateDelegate<Func<int, int>>();
    }

    static Func<int, int> Collectible(string name)
    {
        var type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule(name).DefineType("Plugins.Plugin");
        EmitSpin(type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static, typeof(int),
            new[] { typeof(int) }).GetILGenerator());
        return type.CreateType()!.GetMethod(name)!.CreateDelegate<Func<int, int>>();
    }

    [MethodImpl(Kept)]
    static int CallEven(int round) => Dynamic($"Even{round}")(8) + Collectible($"Even{round}")(8);

    [MethodImpl(Kept)]
    static int CallOdd(int round) => Dynamic($"Odd{round}")(8) + Collectible($"Odd{round}")(8);

    [MethodImpl(Kept)]
    static void Emitted()
    {
        Func<int, int>[] methods = { Dynamic("Earlier"), Collectible("Earlier") };
        for (int turn = 0; ; turn++)
        {
            sink += methods[turn % 2](20);
            if (turn == 1)
                Console.WriteLine("ready");
        }
    }

    // The runtime reuses the addresses of collected methods. A stale name would therefore show up as a method of an odd
    // round under CallEven.
    class Shared<TClass, TStruct>
    {
        [MethodImpl(Kept)]
        public static int Run() => new Shared<TClass, TStruct>().Measure();

        [MethodImpl(Kept)]
        int Measure() => typeof(TClass).Name.Length + typeof(TStruct).Name.Length;
    }

    // This method's code is shared between classes, and goes when the struct's assembly does.
    [MethodImpl(Kept)]
    static int CallSharedCode()
    {
        Type collectible = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Structs"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Structs").DefineType("Value", TypeAttributes.Sealed, typeof(ValueType), 8).CreateType()!;
        return typeof(Shared<,>).MakeGenericType(typeof(string), collectible).GetMethod("Run")!.CreateDelegate<Func<int>>()();
    }

    static void Churn(int rounds)
    {
        long before = 0;
        for (int round = 0; round < rounds; round++)
        {
            sink += round % 2 == 0 ? CallEven(round) : CallOdd(round);
            sink += CallSharedCode();
            for (int i = 0; i < 2; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
            if (round == 10)
                before = helper_registered_methods();
        }
        Console.WriteLine($"grew by {helper_registered_methods() - before}");
    }

    [MethodImpl(Kept)]
    static int Dereference(int[]? array) => array!.Length;

    [MethodImpl(Kept)]
    static void Faults(int milliseconds)
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < milliseconds;)
        {
            try
            {
                sink += Dereference(null);
            }
            catch (NullReferenceException)
            {
                sink++;
            }
        }
    }
}
