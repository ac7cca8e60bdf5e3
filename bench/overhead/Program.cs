// The ASP.NET Core service on which the agent's overhead is measured. It allocates, throws exceptions and contends for
// a lock. It prints its loopback address when it is ready.
var builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();
var gate = new object();
long requests = 0, exceptions = 0;

app.MapGet("/orders", () =>
{
    long number = Interlocked.Increment(ref requests);
    if (number % 10 == 0)
    {
        try { _ = int.Parse("not a number"); }
        catch (FormatException) { Interlocked.Increment(ref exceptions); }
    }
    lock (gate)
        number %= 1000;
    return Enumerable.Range(0, 300).Select(id => new Order(id, $"item {(id + number) * 7919 % 1000}", id * 1.25m))
        .OrderBy(order => order.Item, StringComparer.Ordinal).ToList();
});
app.MapGet("/counts", () => new[] { GC.GetTotalAllocatedBytes(), exceptions, Monitor.LockContentionCount });

// Start either 200 idle threads, or one thread that holds the lock for one millisecond in every ten.
bool isIdle = args.Contains("idle");
for (int i = 0; i < (isIdle ? 200 : 1); i++)
{
    new Thread(() =>
    {
        for (; ; )
        {
            Thread.Sleep(isIdle ? Timeout.Infinite : 9);
            lock (gate)
                Thread.Sleep(1);
        }
    }) { IsBackground = true }.Start();
}

await app.StartAsync();
Console.WriteLine(app.Urls.First());
await app.WaitForShutdownAsync();

record Order(int Number, string Item, decimal Price);
