// A stand-in for Pyroscope's NuGet package, which imports the same native functions.
using System.Runtime.InteropServices;

namespace Pyroscope;

// The imports as versions 1.3 and 1.4 of the package declare them.
public static class Imports
{
    const string Library = "Pyroscope.Profiler.Native";

    [DllImport(Library)] public static extern IntPtr GetPyroscopeProfilerVersion();
    [DllImport(Library)] public static extern IntPtr GetNativeProfilerIsReadyPtr();
    [DllImport(Library)] public static extern IntPtr GetPointerToNativeTraceContext();
    [DllImport(Library)] public static extern void SetDynamicTag(string? key, string? value);
    [DllImport(Library)] public static extern void ClearDynamicTags();
    [DllImport(Library)] public static extern void SetCPUTrackingEnabled(bool enabled);
    [DllImport(Library)] public static extern void SetAllocationTrackingEnabled(bool enabled);
    [DllImport(Library)] public static extern void SetContentionTrackingEnabled(bool enabled);
    [DllImport(Library)] public static extern void SetExceptionTrackingEnabled(bool enabled);
    [DllImport(Library)] public static extern void SetPyroscopeBasicAuth(string? user, string? password);
    [DllImport(Library)] public static extern void SetPyroscopeAuthToken(string? token);
    [DllImport(Library)] public static extern void SetApplicationInfoForAppDomain(string? id, string? service, string? environment, string? version);
}

// The imports as version 0.8.14 declares them.
public static class OldImports
{
    const string Library = "Datadog.Profiler.Native";

    [DllImport(Library)] public static extern IntPtr GetPointerToNativeTraceContext();
    [DllImport(Library)] public static extern void SetDynamicTag(string? key, string? value);
}
