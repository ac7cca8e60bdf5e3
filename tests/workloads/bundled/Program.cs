// One file, whose code is a composite ReadyToRun image inside it. On ARM64 that is also compressed.
using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Bundled;

static class Program
{
    static int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Burn(int milliseconds)
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < milliseconds;)
            for (int i = 0; i < 100000; i++)
                sink = sink * 31 + i;
    }

    // With a try block inside it, the compiler does not copy the finally block inline.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Recurse(int depth, int milliseconds)
    {
        try
        {
            if (depth > 0)
                Recurse(depth - 1, milliseconds);
        }
        finally
        {
            try
            {
                Burn(depth == 0 ? milliseconds : 0);
            }
            catch (InvalidOperationException)
            {
                sink--;
            }
        }
    }

    static int Main(string[] arguments)
    {
        Recurse(1, int.Parse(arguments[0]));
        return 3;
    }
}
