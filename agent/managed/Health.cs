using System.Diagnostics.Metrics;

namespace Jitunwind;

/// <summary>Publishes the agent's counts. They are read only when a listener asks for them.</summary>
static unsafe class Health
{
    /// <summary>The agent's enum health_counter.</summary>
    public enum Counter { Samples, Complete, Guessed, SamplesDropped, UploadsAccepted, UploadsFailed, ProfilesDropped, CpuNanoseconds }

    static readonly object Gate = new();
    static Meter? published;

    public static void Publish()
    {
        lock (Gate)
        {
            if (published != null)
                return;
            published = new Meter(Profiler.MeterName);
            Add("jitunwind.samples", Counter.Samples, "{sample}", "Stacks that were sampled, in all types of profile");
            Add("jitunwind.samples.complete", Counter.Complete, "{sample}", "Stacks that reach their thread's entry point");
            Add("jitunwind.samples.guessed", Counter.Guessed, "{sample}", "Stacks that rest on a guess");
            Add("jitunwind.samples.dropped", Counter.SamplesDropped, "{sample}", "Samples that lost their stack to a full queue or profile");
            Add("jitunwind.uploads.accepted", Counter.UploadsAccepted, "{request}", "Uploads that the server accepted");
            Add("jitunwind.uploads.failed", Counter.UploadsFailed, "{request}", "Attempts to upload that failed, including those that were retried");
            Add("jitunwind.profiles.dropped", Counter.ProfilesDropped, "{profile}", "Profiles that were not delivered");
            published.CreateObservableCounter("jitunwind.cpu.time", () => Native.ReadHealth(Counter.CpuNanoseconds) / 1e9, "s",
                "CPU time of the agent's threads and signal handler");
        }
    }

    static void Add(string name, Counter counter, string unit, string description) =>
        published!.CreateObservableCounter(name, () => Native.ReadHealth(counter), unit, description);
}
