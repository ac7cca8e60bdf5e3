namespace Jitunwind;

/// <summary>Settings for <see cref="Profiler.Configure"/>. One that is null or empty stays as it is. The class can be bound to a
/// section of the application's configuration.</summary>
public sealed class ProfilerOptions
{
    /// <summary>The address of a Pyroscope server, as in JITUNWIND_SERVER.</summary>
    public string? Server { get; set; }

    /// <summary>The service's name, as in JITUNWIND_SERVICE.</summary>
    public string? ServiceName { get; set; }

    /// <summary>The types of profile to take, as in JITUNWIND_PROFILES.</summary>
    public ProfileTypes? Types { get; set; }

    /// <summary>Labels for every sample. They are added to earlier ones, and a null value removes one.</summary>
    public IDictionary<string, string?> Labels { get; } = new Dictionary<string, string?>();
}
