// Scenarios that run under labels. Each method's name says which labels its samples must have.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using Jitunwind;
using static Totals.Program;

namespace Totals;

static class Labelled
{
    [MethodImpl(Kept)] static void ForRed() => Spin(Seconds);
    [MethodImpl(Kept)] static void ForBlue() => Spin(Seconds);
    [MethodImpl(Kept)] static void ForNobody() => Spin(Seconds);
    [MethodImpl(Kept)] static void ForAll() => Spin(Seconds);
    [MethodImpl(Kept)] static void ForOdd() => Spin(Seconds);
    [MethodImpl(Kept)] static void WhilePaused() => Spin(Seconds);

    // As in ASP.NET Core, the activity gets its final name only at the end of the request.
    static async Task Request(string colour, Action work)
    {
        using var activity = new Activity("HttpRequestIn").Start();
        using var scope = Profiler.Scope("colour", colour);
        Say($"span.{colour}", activity.SpanId);
        Say($"trace.{colour}", activity.TraceId);
        for (int i = 0; i < 5; i++)
        {
            await Task.Delay(1);
            work();
            using var child = new Activity("Query").Start();
            await Task.Yield();
            work();
        }
        activity.DisplayName = $"GET /{colour}";
    }

    // All three requests take turns on one thread-pool thread.
    public static void Requests()
    {
        ThreadPool.SetMinThreads(1, 1);
        ThreadPool.SetMaxThreads(1, 1);
        Task requests = Task.WhenAll(Task.Run(() => Request("red", ForRed)), Task.Run(() => Request("blue", ForBlue)));
        while (!requests.IsCompleted)
        {
            using var done = new ManualResetEventSlim();
            ThreadPool.UnsafeQueueUserWorkItem(_ => { ForNobody(); done.Set(); }, null);
            done.Wait();
        }
    }

    public static void OfEachKind()
    {
        Say("loaded", Profiler.IsLoaded);
        Say("active", (int)Profiler.Active);
        Profiler.SetProcessLabel("build", "7");
        Profiler.SetProcessLabel("role", "process");
        Profiler.SetThreadLabel("role", "thread");
        using (Profiler.Scope(("outer", "1"), ("hidden", "1"), ("inner", "0")))
        using (Profiler.Scope(("inner", "2"), ("hidden", "")))
            ForAll();
        Profiler.SetThreadLabel("role", null);
        ForNobody();
        using (Profiler.Scope(Enumerable.Range(0, 30).Select(i => ($"n{i}", "x")).Prepend(("region", "other")).Prepend(("__name__", "mine"))
            .Prepend(("a b", "\0\ud800")).Prepend(("long", new string('é', 5000))).ToArray()))
            ForOdd();
        Profiler.Pause(ProfileTypes.All);
        WhilePaused();
        Profiler.Resume(ProfileTypes.All);
    }

    public static void Credentials()
    {
        Profiler.SetBasicAuthentication("code", "from code");
        ForAll();
    }
}
