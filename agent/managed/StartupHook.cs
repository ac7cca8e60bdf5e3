/// <summary>The runtime calls this class before Main, when DOTNET_STARTUP_HOOKS names this assembly.</summary>
static class StartupHook
{
    public static void Initialize()
    {
        try
        {
            if (Jitunwind.Profiler.IsLoaded && !Jitunwind.Profiler.FollowActivities())
                Console.Error.WriteLine("jitunwind: span labels cover only HTTP requests: activities need System.Diagnostics.DiagnosticSource 7 or later");
            Jitunwind.Profiler.PublishMetrics();
        }
        catch (Exception error) // an unhandled exception here would stop the application
        {
            Console.Error.WriteLine($"jitunwind: the start-up hook failed: {error.Message}");
        }
    }
}
