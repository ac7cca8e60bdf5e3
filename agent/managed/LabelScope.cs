using System.Text;

namespace Jitunwind;

/// <summary>Labels that follow the code from one thread to the next, until the scope is disposed of.</summary>
sealed class LabelScope : IDisposable
{
    static readonly AsyncLocal<LabelScope?> Current = new(change => LabelBlock.Write(LabelSource.Scope, change.CurrentValue?.list));

    readonly LabelScope? outer = Current.Value;
    readonly List<(string Name, string Value)> labels;
    readonly byte[] list;

    public LabelScope((string Name, string Value)[] added)
    {
        labels = new(added.Length);
        var text = new StringBuilder();
        int size = 0;
        foreach (var label in outer == null ? added : added.Concat(outer.labels))
        {
            if (label.Name == null || labels.Exists(other => other.Name == label.Name))
                continue;
            labels.Add(label);
            string entry = string.IsNullOrEmpty(label.Value) ? "" : LabelBlock.Entry(label.Name, label.Value);
            int longer = size + Encoding.UTF8.GetByteCount(entry);
            if (longer > LabelBlock.Capacity)
            {
                Native.Call(Native.LabelLeftOut, label.Name);
                continue;
            }
            text.Append(entry);
            size = longer;
        }
        list = Encoding.UTF8.GetBytes(text.ToString());
        Current.Value = this;
    }

    // This also ends any inner scope that was left open. A second call does nothing.
    public void Dispose()
    {
        LabelScope? scope = Current.Value;
        while (scope != null && scope != this)
            scope = scope.outer;
        if (scope != null)
            Current.Value = outer;
    }
}
