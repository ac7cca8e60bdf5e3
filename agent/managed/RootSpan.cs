using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Text;

namespace Jitunwind;

/// <summary>The work that a sample's span labels name: the first activity of a trace in this process, as Grafana expects, or an
/// HTTP request that has no activity.</summary>
sealed unsafe class RootSpan
{
    const uint Marks = 1 << 14; // the agent's SPAN_MARKS
    const string RequestActivity = "Microsoft.AspNetCore.Hosting.HttpRequestIn";

    // Activity.CurrentChanged is not raised when async code moves to another thread, but an AsyncLocal's callback is.
    static readonly AsyncLocal<RootSpan?> Current = new(change => Show(change.CurrentValue));
    static readonly byte* Sampled = Native.SpanMarks();
    static int isFollowing;

    readonly Activity? activity;
    // Without an activity, the id is made up. It lets the agent rename the samples from before routing, and is then dropped.
    readonly string id;
    readonly uint mark;
    byte[] ids;
    SpanName name;
    RootSpan? request; // the span of the request that this one is part of, which may be itself
    SpanName? method; // of that request; only its own span has this and the next two
    bool isRouted;
    bool hasEnded;

    RootSpan(Activity? root, SpanName first)
    {
        activity = root;
        name = first;
        id = (root?.SpanId ?? ActivitySpanId.CreateRandom()).ToHexString();
        mark = uint.Parse(id.AsSpan(id.Length - 4), NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture) % Marks;
        ids = Encoding.UTF8.GetBytes(root == null ? $"span_id\0{id}\0" : $"span_id\0{id}\0trace_id\0{root.TraceId.ToHexString()}\0");
        if (root is { IsAllDataRequested: true, Recorded: true })
            root.SetTag("pyroscope.profile.id", id); // Grafana's link from a span to its profile
    }

    bool HasStopped => activity != null && activity.Duration != TimeSpan.Zero;

    /// <summary>Subscribes to Activity.CurrentChanged, by reflection, since only System.Diagnostics.DiagnosticSource 7 and later have it.</summary>
    public static bool Follow()
    {
        EventInfo? changed = typeof(Activity).GetEvent("CurrentChanged");
        if (Interlocked.Exchange(ref isFollowing, 1) == 0)
        {
            Requests.Follow();
            if (changed?.EventHandlerType is Type handler)
                changed.AddEventHandler(null, typeof(RootSpan).GetMethod(nameof(OnChange), BindingFlags.NonPublic | BindingFlags.Static)!
                    .MakeGenericMethod(handler.GenericTypeArguments).CreateDelegate(handler));
        }
        return changed != null;
    }

    /// <summary>Names the current request by its method, until it has a route.</summary>
    public static void BeginRequest(SpanName method)
    {
        RootSpan? span = Current.Value;
        if (span is { activity.OperationName: RequestActivity, method: null })
            span.Rename(method);
        else
            Current.Value = span = new RootSpan(null, method);
        span.request = span;
        span.method = method;
    }

    /// <summary>The first route is kept, since a later one is an error page's.</summary>
    public static void RouteRequest(object endpoint)
    {
        if (Current.Value?.request is not { isRouted: false, method: SpanName method } span || Requests.NameOf(endpoint, method) is not SpanName route)
            return;
        span.isRouted = true;
        span.Settle(route);
        if (Current.Value != span && span.activity == null)
            Current.Value.Rename(route);
    }

    public static void EndRequest()
    {
        if (Current.Value?.request is not RootSpan span)
            return;
        span.hasEnded = true;
        if (!span.isRouted)
            span.Settle(span.name);
    }

    static void Show(RootSpan? span) => LabelBlock.Write(LabelSource.Span, span?.name.Entry, span?.ids, span?.mark ?? 0);

    static void OnChange<TChange>(object? sender, TChange change)
    {
        RootSpan? span = Current.Value;
        Activity? root = Activity.Current;
        bool hasStopped = span is { HasStopped: true };
        if (hasStopped)
            span!.TakeFinalName();
        while (root?.Parent != null)
            root = root.Parent;
        // A child that was given its parent's context, and not the parent, is still in the trace.
        if (root == span?.activity || (span?.activity != null && !hasStopped && root?.TraceId == span.activity.TraceId))
            return;
        RootSpan? request = span?.request is { hasEnded: false, HasStopped: false } ? span.request : null;
        if (root?.IdFormat != ActivityIdFormat.W3C || root == request?.activity)
            Current.Value = request;
        else // a request that has no activity keeps its name while a library, such as a database client, starts one
            Current.Value = new RootSpan(root, request is { activity: null } ? request.name : SpanName.Of(root.DisplayName)) { request = request };
    }

    // A tracer gives only the requests that it records a name such as "GET /orders". Ours is the same for all, so it stays.
    void TakeFinalName()
    {
        string final = activity!.DisplayName;
        if (Sampled[mark] == 0 || final == name.Text || request is { activity: null })
            return;
        if (method == null || (final != RequestActivity && !(isRouted && final.StartsWith(method.Text, StringComparison.Ordinal))))
            Rename(SpanName.Of(final));
    }

    void Settle(SpanName final)
    {
        if (activity == null)
            ids = Array.Empty<byte>();
        Rename(final);
    }

    void Rename(SpanName next)
    {
        name = next;
        if (Current.Value == this)
            Show(this);
        if (Sampled[mark] != 0)
            Native.Call(Native.RenameSpan, id, next.Text);
    }
}
