// Scenarios in which the application sets the agent up, and watches its health.
using System.Diagnostics.Metrics;
using System.Runtime.CompilerServices;
using Jitunwind;
using static Totals.Program;

namespace Totals;

static class Operated
{
    [MethodImpl(Kept)] static void Before() => Spin(Seconds);

    public static void Configure()
    {
        Before();
        Say("refused", !Profiler.Configure(new ProfilerOptions { Server = "ftp://nowhere" }));
        Say("configured", Profiler.Configure(new ProfilerOptions
        {
            Server = Environment.GetEnvironmentVariable("APP_SERVER"), ServiceName = "from code",
            Types = Enum.Parse<ProfileTypes>(Environment.GetEnvironmentVariable("APP_TYPES")!), Labels = { ["region"] = "eu", ["team"] = "code" },
        }));
        Say("active", (int)Profiler.Active);
        Known.SomeOfEach();
    }

    // Works until standard input is closed, and then prints the metrics.
    public static void Health()
    {
        using var listener = new MeterListener();
        listener.InstrumentPublished = (instrument, _) =>
        {
            if (instrument.Meter.Name == "Jitunwind")
                listener.EnableMeasurementEvents(instrument);
        };
        listener.SetMeasurementEventCallback<long>((instrument, value, _, _) => Say(instrument.Name, value));
        listener.SetMeasurementEventCallback<double>((instrument, value, _, _) => Say(instrument.Name, value));
        listener.Start();
        Known.Serve();
        listener.RecordObservableInstruments();
    }
}
