// A program that is published as a single file, with its code in a composite ReadyToRun image inside that file. On
// ARM64 the image is also compressed.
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

    // The compiler does not inline a finally block that contains a try block, so this one stays a funclet.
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
