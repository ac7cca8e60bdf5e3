using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Text;

namespace Jitunwind;

/// <summary>The first activity of a trace in this process. Its children's samples carry its ids, as Grafana expects.</summary>
sealed unsafe class RootSpan
{
    const uint Marks = 1 << 14; // the agent's SPAN_MARKS

    // Activity.CurrentChanged is not raised when async code moves to another thread, but an AsyncLocal's callback is.
    static readonly AsyncLocal<RootSpan?> Current = new(change =>
        LabelBlock.Write(LabelSource.Span, change.CurrentValue?.list, change.CurrentValue?.mark ?? 0));
    static readonly byte* Sampled = Native.SpanMarks();
    static int isFollowing;

    readonly Activity activity;
    readonly string id;
    readonly uint mark;
    readonly byte[] list;
    string name;

    RootSpan(Activity root)
    {
        activity = root;
        id = root.SpanId.ToHexString();
        name = root.DisplayName;
        mark = uint.Parse(id.AsSpan(id.Length - 4), NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture) % Marks;
        list = Encoding.UTF8.GetBytes($"span_id\0{id}\0trace_id\0{root.TraceId.ToHexString()}\0{LabelBlock.Entry("span_name", name)}");
        if (root.IsAllDataRequested && root.Recorded)
            root.SetTag("pyroscope.profile.id", id); // Grafana's link from a span to its profile
    }

    /// <summary>Subscribes to Activity.CurrentChanged, by reflection, since only System.Diagnostics.DiagnosticSource 7 and later have it.</summary>
    public static bool Follow()
    {
        EventInfo? changed = typeof(Activity).GetEvent("CurrentChanged");
        if (changed?.EventHandlerType is not Type handler)
            return false;
        MethodInfo method = typeof(RootSpan).GetMethod(nameof(OnChange), BindingFlags.NonPublic | BindingFlags.Static)!;
        if (Interlocked.Exchange(ref isFollowing, 1) == 0)
            changed.AddEventHandler(null, method.MakeGenericMethod(handler.GenericTypeArguments).CreateDelegate(handler));
        return true;
    }

    static void OnChange<TChange>(object? sender, TChange change)
    {
        RootSpan? span = Current.Value;
        Activity? root = Activity.Current;
        bool hasEnded = span != null && span.activity.Duration != TimeSpan.Zero;
        if (hasEnded)
            span!.ReportName();
        while (root?.Parent != null)
            root = root.Parent;
        // A child that was given its parent's context, and not the parent, is still in the trace.
        if (root == span?.activity || (span != null && !hasEnded && root?.TraceId == span.activity.TraceId))
            return;
        Current.Value = root?.IdFormat == ActivityIdFormat.W3C ? new RootSpan(root) : null;
    }

    void ReportName()
    {
        if (Sampled[mark] == 0 || activity.DisplayName == name)
            return;
        name = activity.DisplayName;
        Native.Call(Native.RenameSpan, id, name);
    }
}
