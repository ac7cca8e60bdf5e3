// An ordinary ASP.NET Core service. It prints its loopback address when it is ready.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

if (args.FirstOrDefault() == "routes")
{
    await Routes.Serve(args[1]);
    return;
}

var builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();

app.MapGet("/orders/{count:int}", (int count) => Enumerable.Range(0, count)
    .Select(number => new Order(number, $"item {number * 7919 % 1000}", number * 1.25m))
    .OrderBy(order => order.Item)
    .ToList());
app.MapPost("/total", async (List<Order> orders) =>
{
    await Task.Yield();
    return orders.Where(order => Regex.IsMatch(order.Item, @"\d*[13579]$")).Sum(order => order.Price);
});
app.MapGet("/fail", () =>
{
    try
    {
        return Results.Ok(int.Parse("not a number"));
    }
    catch (FormatException error)
    {
        return Results.Problem(error.Message);
    }
});
app.MapGet("/timed/{spins:int}/{milliseconds:int}", Timed.Serve);
app.MapGet("/timed", () => Timed.Ticks * 1e9 / Stopwatch.Frequency);

await app.StartAsync();
Console.WriteLine(app.Urls.First());
await app.WaitForShutdownAsync();

record Order(int Number, string Item, decimal Price);

// A request that computes and waits, and adds up its own wall time.
static class Timed
{
    public static long Ticks;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Serve(int spins, int milliseconds)
    {
        long start = Stopwatch.GetTimestamp(), sum = 0;
        for (int i = 0; i < spins; i++)
            sum = sum * 31 + i;
        if (milliseconds > 0)
            Thread.Sleep(milliseconds);
        Interlocked.Add(ref Ticks, Stopwatch.GetTimestamp() - start);
        return sum;
    }
}
