using System.Runtime.InteropServices;
using System.Text;

namespace Jitunwind;

/// <summary>The functions that the native agent exports. Each is null unless the runtime has loaded the agent.</summary>
static unsafe class Native
{
    const int LazyAndOnlyIfLoaded = 0x1 | 0x4; // RTLD_LAZY | RTLD_NOLOAD

    static readonly IntPtr Agent = FindAgent();
    public static readonly delegate* unmanaged<LabelBlock*> LabelBlocks =
        (delegate* unmanaged<LabelBlock*>)Export("jitunwind_agent_label_blocks");
    public static readonly delegate* unmanaged<byte*> SpanMarks =
        (delegate* unmanaged<byte*>)Export("jitunwind_agent_span_marks");
    public static readonly delegate* unmanaged<ProfileTypes, int, void> Pause =
        (delegate* unmanaged<ProfileTypes, int, void>)Export("jitunwind_agent_pause");
    public static readonly delegate* unmanaged<ProfileTypes> ActiveKinds =
        (delegate* unmanaged<ProfileTypes>)Export("jitunwind_agent_active_kinds");
    public static readonly delegate* unmanaged<Health.Counter, long> ReadHealth =
        (delegate* unmanaged<Health.Counter, long>)Export("jitunwind_agent_health");
    // These functions take only strings, and are invoked through Call.
    public static readonly IntPtr RenameSpan = Export("jitunwind_agent_rename_span");
    public static readonly IntPtr SetThreadLabel = Export("jitunwind_agent_set_thread_label");
    public static readonly IntPtr SetProcessLabel = Export("jitunwind_agent_set_process_label");
    public static readonly IntPtr SetSeriesLabel = Export("jitunwind_agent_set_series_label");
    public static readonly IntPtr Configure = Export("jitunwind_agent_configure");
    public static readonly IntPtr LabelLeftOut = Export("jitunwind_agent_label_left_out");
    public static readonly IntPtr Authenticate = Export("jitunwind_agent_authenticate");

    public static bool IsLoaded => Agent != IntPtr.Zero;

    /// <summary>Calls an export with three UTF-8 strings. A function that takes fewer ignores the rest,
    /// and the result means something only if the function has one.</summary>
    public static int Call(IntPtr function, string? first, string? second = null, string? third = null)
    {
        if (function == IntPtr.Zero)
            return 0;
        fixed (byte* a = Terminated(first), b = Terminated(second), c = Terminated(third))
            return ((delegate* unmanaged<byte*, byte*, byte*, int>)function)(a, b, c);
    }

    public static string WithoutTerminators(string text) => text.Replace('\0', '\ufffd');

    static byte[]? Terminated(string? text) => text == null ? null : Encoding.UTF8.GetBytes(WithoutTerminators(text) + '\0');

    static IntPtr Export(string name) =>
        IsLoaded && NativeLibrary.TryGetExport(Agent, name, out IntPtr address) ? address : IntPtr.Zero;

    // musl's loader also accepts this library name, for compatibility with glibc.
    [DllImport("libdl.so.2", EntryPoint = "dlopen")]
    static extern IntPtr Open(byte[] path, int flags);

    // The agent's file may have any name, so this tries each profiler that the environment variables name.
    static IntPtr FindAgent()
    {
        if (!OperatingSystem.IsLinux())
            return IntPtr.Zero;
        foreach (string name in new[] { "CORECLR_PROFILER_PATH", "CORECLR_NOTIFICATION_PROFILERS", "DOTNET_PROFILER_PATH", "DOTNET_NOTIFICATION_PROFILERS" })
        {
            foreach (string suffix in new[] { "_ARM64", "_64", "" })
            {
                foreach (string entry in (Environment.GetEnvironmentVariable(name + suffix) ?? "").Split(';'))
                {
                    int clsid = entry.LastIndexOf("={", StringComparison.Ordinal);
                    string path = clsid < 0 ? entry : entry[..clsid];
                    IntPtr library = path == "" ? IntPtr.Zero : Open(Terminated(path)!, LazyAndOnlyIfLoaded);
                    if (library != IntPtr.Zero && NativeLibrary.TryGetExport(library, "jitunwind_agent_is_enabled", out IntPtr isEnabled)
                        && ((delegate* unmanaged<int>)isEnabled)() != 0)
                        return library;
                }
            }
        }
        return IntPtr.Zero;
    }
}
