// A .NET tool must be a managed program. This one replaces itself with the native command for the machine's architecture, so that
// the process id, the signals and the exit status are the command's own.
using System.Runtime.InteropServices;

static class Launcher
{
    const int SigPipe = 13, Execute = 1, CloseOnExec = 1;

    [DllImport("libc", SetLastError = true)] static extern int execv(string path, string?[] arguments);
    [DllImport("libc")] static extern int access(string path, int mode);
    [DllImport("libc")] static extern int memfd_create(string name, int flags);
    [DllImport("libc")] static extern IntPtr signal(int number, IntPtr action);

    static int Main(string[] arguments)
    {
        string architecture = RuntimeInformation.OSArchitecture.ToString().ToLowerInvariant();
        string command = Path.Combine(AppContext.BaseDirectory, $"jitunwind-{architecture}");
        if (!OperatingSystem.IsLinux() || !File.Exists(command))
        {
            Console.Error.WriteLine($"jitunwind: this package has no command for {RuntimeInformation.RuntimeIdentifier}; it needs Linux");
            return 1;
        }
        RemoveDiagnosticsFiles();
        signal(SigPipe, IntPtr.Zero); // the runtime ignores it, and a profiled program would inherit that
        _ = execv(access(command, Execute) == 0 ? command : CopyInMemory(command), arguments.Prepend("jitunwind").Append(null).ToArray());
        string cause = new System.ComponentModel.Win32Exception(Marshal.GetLastWin32Error()).Message;
        Console.Error.WriteLine($"jitunwind: cannot run {command}: {cause}");
        return 1;
    }

    // A package has no permissions, so its files may be unpacked without the right to run them.
    static string CopyInMemory(string command)
    {
        string copy = $"/proc/self/fd/{memfd_create("jitunwind", CloseOnExec)}";
        File.WriteAllBytes(copy, File.ReadAllBytes(command));
        return copy;
    }

    // The runtime removes its socket and pipes when it shuts down, which it will not do. Their names have the process's id and start time.
    static void RemoveDiagnosticsFiles()
    {
        const int StartTimeAfterName = 20;
        try
        {
            string status = File.ReadAllText("/proc/self/stat");
            string key = $"{Environment.ProcessId}-{status[status.LastIndexOf(')')..].Split(' ')[StartTimeAfterName]}";
            foreach (string name in new[] { $"dotnet-diagnostic-{key}-socket", $"clr-debug-pipe-{key}-in", $"clr-debug-pipe-{key}-out" })
                File.Delete(Path.Combine(Path.GetTempPath(), name));
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // Then the runtime could not make them either.
        }
    }
}
