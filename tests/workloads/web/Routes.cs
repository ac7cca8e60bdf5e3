// A service whose endpoints measure their own CPU time and allocations. Usage: web routes TRACING
// TRACING is the share of traces that are recorded, or "logging" for activities without a tracer, or "none" for no activities.
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Microsoft.AspNetCore.Mvc;

static class Routes
{
    static readonly ConcurrentDictionary<string, long> Totals = new();
    static readonly ConcurrentBag<byte[]> Kept = new();

    [DllImport("libc")] static extern unsafe int clock_gettime(int clock, long* time);

    static unsafe long ThreadCpu()
    {
        const int ThreadClock = 3;
        long* time = stackalloc long[2];
        clock_gettime(ThreadClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static string Work(string route, int units)
    {
        long start = ThreadCpu(), allocated = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < units; i++)
            Kept.Add(GC.AllocateUninitializedArray<byte>(4_200_000));
        try { throw new TimeoutException(); }
        catch (TimeoutException) { }
        object gate = new();
        using var held = new ManualResetEventSlim();
        new Thread(() => { lock (gate) { held.Set(); Thread.Sleep(30); } }).UnsafeStart();
        held.Wait();
        lock (gate) { }
        // Each reading of the CPU clock lets the scheduler switch threads. On a busy machine, a thread that polls it loses its CPU just
        // before the ticks on which timers fire, and its samples come late and in lumps.
        for (long left; (left = start + units * 20_000_000L - ThreadCpu()) > 0;)
            for (var watch = Stopwatch.StartNew(); watch.Elapsed.TotalNanoseconds < left;)
                Thread.SpinWait(1000);
        Add($"cpu {route}", ThreadCpu() - start);
        Add($"bytes {route}", GC.GetAllocatedBytesForCurrentThread() - allocated);
        return Activity.Current == null ? "no activity" : "activity";
    }

    static void Add(string name, long amount) => Totals.AddOrUpdate(name, amount, (_, sum) => sum + amount);

    // As OpenTelemetry does, this names a request when it ends, and only if it is recorded.
    static void Trace(double share)
    {
        int count = 0;
        ActivitySource.AddActivityListener(new ActivityListener
        {
            ShouldListenTo = source => source.Name == "Microsoft.AspNetCore",
            Sample = (ref ActivityCreationOptions<ActivityContext> _) => Interlocked.Increment(ref count) % 10 < share * 10
                ? ActivitySamplingResult.AllDataAndRecorded : ActivitySamplingResult.PropagationData,
            ActivityStopped = activity => activity.DisplayName = activity.Recorded ? $"{activity.GetTagItem("method")} as the tracer has it" : activity.DisplayName,
        });
    }

    public static async Task Serve(string tracing)
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        if (tracing == "logging")
            builder.Logging.AddConsole().SetMinimumLevel(LogLevel.Critical);
        else if (tracing != "none")
            Trace(double.Parse(tracing, CultureInfo.InvariantCulture));
        builder.Services.AddControllers();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        var app = builder.Build();
        app.Use(async (context, next) =>
        {
            Activity.Current?.SetTag("method", context.Request.Method);
            bool isCart = context.Request.Path == "/cart";
            if (isCart)
                Work("GET /cart", 1);
            await next();
            if (isCart)
                Work("GET /cart", 1);
        });
        app.UseRouting();
        app.MapGet("/cart", () => "");
        app.MapGet("/orders/{id}", async () =>
        {
            await Task.Delay(1);
            using (new Activity("Query").Start())
                Work("GET /orders/{id}", 2);
            return Work("GET /orders/{id}", 2);
        });
        app.MapPut("/orders/{id}", () => Work("PUT /orders/{id}", 1));
        app.MapControllerRoute("default", "{controller}/{action}/{id?}");
        app.MapGet("/totals", () => { GC.Collect(); return Totals; });
        await app.StartAsync();
        while (!System.Diagnostics.Tracing.EventSource.GetSources().Any(source => source.Name.EndsWith("DotNETRuntime") && source.IsEnabled()))
            await Task.Delay(50);
        Console.WriteLine(app.Urls.First());
        await app.WaitForShutdownAsync();
    }
}

public class ShopController : ControllerBase
{
    public string Search() => Routes.Work("GET /Shop/Search/{id?}", 3);
}
