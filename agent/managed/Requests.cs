using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Routing;
using Microsoft.AspNetCore.Routing.Patterns;

namespace Jitunwind;

/// <summary>Follows ASP.NET Core's requests and their routes through its diagnostic events, which need no tracer or logger.
/// No field or signature here names a type of ASP.NET Core, so the assembly also loads in a program that lacks it.</summary>
sealed class Requests : IObserver<DiagnosticListener>, IObserver<KeyValuePair<string, object?>>
{
    const string Begin = "Microsoft.AspNetCore.Hosting.BeginRequest";
    const string Matched = "Microsoft.AspNetCore.Routing.EndpointMatched";
    const string End = "Microsoft.AspNetCore.Hosting.EndRequest";

    // A client can make up any number of methods, so all others share one name, as in OpenTelemetry.
    static readonly SpanName[] Methods = Array.ConvertAll(
        new[] { "GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "QUERY", "CONNECT", "TRACE", "HTTP" }, text => new SpanName(text));
    static readonly ConditionalWeakTable<object, SpanName?[]> Routes = new(); // by endpoint, and then by method

    PropertyInfo? contextOfBegin;
    bool hasFailed;

    public static void Follow() => DiagnosticListener.AllListeners.Subscribe(new Requests());

    /// <summary>Returns a name such as "GET /orders/{id}", or null if the endpoint has no route.</summary>
    public static SpanName? NameOf(object endpoint, SpanName method) => endpoint is RouteEndpoint routed
        ? Routes.GetValue(endpoint, _ => new SpanName?[Methods.Length])[Array.IndexOf(Methods, method)] ??= new($"{method.Text} {TextOf(routed.RoutePattern)}")
        : null;

    // The event that would make ASP.NET Core start an activity is not asked for: that would add headers to outgoing requests.
    public void OnNext(DiagnosticListener listener)
    {
        if (listener.Name == "Microsoft.AspNetCore")
            listener.Subscribe(this, name => name is Begin or Matched or End);
    }

    public void OnNext(KeyValuePair<string, object?> written)
    {
        try
        {
            if (!hasFailed && written.Value != null)
                Take(written.Key, written.Value);
        }
        catch (Exception error) // it would fail the request
        {
            hasFailed = true;
            Console.Error.WriteLine($"jitunwind: no route labels: {error.Message}");
        }
    }

    public void OnCompleted() { }

    public void OnError(Exception error) { }

    [MethodImpl(MethodImplOptions.NoInlining)]
    void Take(string name, object payload)
    {
        if (name == Begin && (contextOfBegin ??= payload.GetType().GetProperty("httpContext"))?.GetValue(payload) is HttpContext begun)
            RootSpan.BeginRequest(MethodNamed(begun.Request.Method));
        else if (name == Matched && (payload as HttpContext)?.GetEndpoint() is object endpoint)
            RootSpan.RouteRequest(endpoint);
        else if (name == End)
            RootSpan.EndRequest();
    }

    static SpanName MethodNamed(string text)
    {
        foreach (SpanName method in Methods)
        {
            if (method.Text == text)
                return method;
        }
        return Methods[^1];
    }

    // MVC's actions can share a pattern such as {controller}/{action}/{id?}. Each gets its own values in place of those parameters.
    static string TextOf(object routePattern)
    {
        var pattern = (RoutePattern)routePattern;
        var text = new StringBuilder();
        bool isShared = false;
        foreach (RoutePatternPathSegment segment in pattern.PathSegments)
        {
            text.Append('/');
            foreach (RoutePatternPart part in segment.Parts)
            {
                string? required = part is RoutePatternParameterPart named ? pattern.RequiredValues.GetValueOrDefault(named.Name) as string : null;
                isShared |= required != null;
                text.Append(required ?? part switch
                {
                    RoutePatternParameterPart parameter => $"{{{parameter.Name}{(parameter.IsOptional ? "?" : "")}}}",
                    RoutePatternLiteralPart literal => literal.Content,
                    _ => (part as RoutePatternSeparatorPart)?.Content,
                });
            }
        }
        return isShared || pattern.RawText == null ? text.ToString() : pattern.RawText.Length > 0 ? pattern.RawText : "/";
    }
}
