// A web service with a fault, which docs/cookbook.md tracks down: now and then, a request takes seconds.
// It prints its address when it is ready. --refresh SECONDS sets how long it keeps its catalog.
var builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
var catalog = new Catalog(TimeSpan.FromSeconds(builder.Configuration.GetValue("refresh", 40)));
var app = builder.Build();

app.MapGet("/quote/{items:int}", (int items) => catalog.Quote(items));

await app.StartAsync();
Console.WriteLine(app.Urls.First());
await app.WaitForShutdownAsync();
