// Compares jitunwind's frames with the runtime's stack trace, inside funclets and after hardware faults.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Stepped;

static class Traces
{
    const MethodImplOptions Jitted = NoInlining | AggressiveOptimization; // so the registry has its name

    [DllImport("observer")]
    static extern unsafe void managed_frames(sbyte* text, int size);

    public static bool IsComplete(string trace) => trace.EndsWith("\ncomplete");

    public static List<string> Methods(string trace, Type type) => trace.Split('\n')
        .Where(line => line.StartsWith($"Stepped!{type.Name}.")).Select(line => line[(line.IndexOf('.') + 1)..]).ToList();

    public static List<string> Methods(StackTrace trace, Type type) => trace.GetFrames().Select(frame => frame.GetMethod()!)
        .Where(method => method.DeclaringType == type).Select(method => method.Name).ToList();

    public static void Report(string name, bool isRight, string detail) =>
        Console.WriteLine($"trace {(isRight ? "right" : "wrong")} {name}: {detail}");

    // While a catch or finally block runs, the frames that threw are still on the stack, but the runtime's trace leaves
    // them out. The caller therefore lists the expected frames, and the runtime's trace must match the rest.
    [MethodImpl(Jitted)]
    static unsafe bool Check(string name, params string[] expected)
    {
        sbyte* text = stackalloc sbyte[8192];
        managed_frames(text, 8192);
        var ours = Methods(new string(text), typeof(Traces));
        var runtime = Methods(new StackTrace(), typeof(Traces));
        int matched = ours.Aggregate(0, (count, frame) => count < runtime.Count && runtime[count] == frame ? count + 1 : count);
        bool isRight = IsComplete(new string(text)) && matched == runtime.Count && ours.SequenceEqual(expected.Prepend(nameof(Check)).Append(nameof(CheckAll)));
        Report(name, isRight, string.Join(' ', ours));
        return true;
    }

    [MethodImpl(Jitted)]
    static int Fail(int[]? array, int divisor) => array == null && divisor == 1 ? throw new InvalidOperationException() : array!.Length / divisor;

    [MethodImpl(Jitted)]
    static void Unwinds(string kind, int[]? array, int divisor)
    {
        try { Scenarios.Sink = Fail(array, divisor); }
        finally { Check($"finally, {kind}", nameof(Unwinds), nameof(Fail), nameof(Unwinds), nameof(Catches)); }
    }

    [MethodImpl(Jitted)]
    static void Catches(string kind, int[]? array, int divisor)
    {
        try { Unwinds(kind, array, divisor); }
        catch (Exception) when (Check($"filter, {kind}", nameof(Catches), nameof(Fail), nameof(Unwinds), nameof(Catches)))
        {
            Check($"catch, {kind}", nameof(Catches), nameof(Fail), nameof(Unwinds), nameof(Catches));
        }
    }

    [MethodImpl(Jitted)]
    public static void CheckAll()
    {
        Catches("throw", null, 1);
        Catches("null reference", null, 2);
        Catches("division by zero", new int[1], 0);
        Scenarios.Sink++;
    }
}
