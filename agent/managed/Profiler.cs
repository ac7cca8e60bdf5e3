namespace Jitunwind;

/// <summary>The types of profile.</summary>
[Flags]
public enum ProfileTypes
{
    /// <summary>No type.</summary>
    None = 0,
    /// <summary>CPU time.</summary>
    Cpu = 1,
    /// <summary>Wall time.</summary>
    Wall = 2,
    /// <summary>Allocations.</summary>
    Alloc = 4,
    /// <summary>The live heap.</summary>
    Heap = 8,
    /// <summary>Lock contention.</summary>
    Lock = 16,
    /// <summary>Exceptions.</summary>
    Exception = 32,
    /// <summary>Every type.</summary>
    All = Cpu | Wall | Alloc | Heap | Lock | Exception,
}

/// <summary>Labels and settings for the agent. Any thread may call these, and without the agent they do nothing.</summary>
public static unsafe class Profiler
{
    /// <summary>The name of the meter that has the agent's metrics.</summary>
    public const string MeterName = "Jitunwind";

    static readonly object Configuring = new();

    /// <summary>Whether the agent is in this process, and is not switched off.</summary>
    public static bool IsLoaded => Native.IsLoaded;

    /// <summary>The types that are being sampled now.</summary>
    public static ProfileTypes Active => IsLoaded ? Native.ActiveKinds() : ProfileTypes.None;

    /// <summary>Overrides the environment's settings. Call it early, so that the first upload has them.</summary>
    /// <returns>False without the agent, or if the agent has said on stderr why it did not take a setting.</returns>
    public static bool Configure(ProfilerOptions options)
    {
        ArgumentNullException.ThrowIfNull(options);
        lock (Configuring)
        {
            foreach ((string name, string? value) in options.Labels)
                Native.Call(Native.SetSeriesLabel, name, value);
            return Native.Call(Native.Configure, options.Server, options.ServiceName, options.Types?.ToString()) != 0;
        }
    }

    /// <summary>Labels this code, and all that it awaits or starts, until the result is disposed of.</summary>
    public static IDisposable Scope(string name, string value) => Scope((name, value));

    /// <summary>Opens a scope with several labels. An inner scope overrides an outer one, and an empty value hides a label.</summary>
    public static IDisposable Scope(params (string Name, string Value)[] labels) =>
        IsLoaded && labels != null ? new LabelScope(labels) : Stream.Null;

    /// <summary>Labels the calling thread, whatever it runs. A null value removes the label.</summary>
    public static void SetThreadLabel(string name, string? value) => Native.Call(Native.SetThreadLabel, name, value);

    /// <summary>Labels every thread. A null value removes the label.</summary>
    public static void SetProcessLabel(string name, string? value) => Native.Call(Native.SetProcessLabel, name, value);

    /// <summary>Labels samples with span_id, trace_id and span_name, which is a request's route, from now on, as the start-up hook does.</summary>
    /// <returns>False without the agent, or before System.Diagnostics.DiagnosticSource 7, where only requests are followed.</returns>
    public static bool FollowActivities() => IsLoaded && RootSpan.Follow();

    /// <summary>Publishes the agent's health through System.Diagnostics.Metrics, as the start-up hook does.</summary>
    public static void PublishMetrics()
    {
        if (IsLoaded)
            Health.Publish();
    }

    /// <summary>Takes no samples of these types until they are resumed.</summary>
    public static void Pause(ProfileTypes types) => SetPaused(types, 1);

    /// <summary>Undoes a pause. Only Configure can start a type that the settings left off.</summary>
    public static void Resume(ProfileTypes types) => SetPaused(types, 0);

    /// <summary>Replaces the credentials for the server.</summary>
    public static void SetBasicAuthentication(string user, string password) => Native.Call(Native.Authenticate, user, password);

    /// <summary>Replaces the credentials for the server with a bearer token.</summary>
    public static void SetToken(string token) => Native.Call(Native.Authenticate, null, null, token);

    static void SetPaused(ProfileTypes types, int isPaused)
    {
        if (IsLoaded)
            Native.Pause(types, isPaused);
    }
}
