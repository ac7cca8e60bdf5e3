using System.Text;

namespace Jitunwind;

/// <summary>A value of the label span_name, together with that label's entry for a list.</summary>
sealed class SpanName
{
    static SpanName? latest;

    public readonly string Text;
    public readonly byte[] Entry;

    public SpanName(string text)
    {
        Text = text;
        Entry = Encoding.UTF8.GetBytes(LabelBlock.Entry("span_name", text));
    }

    /// <summary>Most activities of a service start with the same name, so the latest one is reused.</summary>
    public static SpanName Of(string text) => latest is SpanName known && known.Text == text ? known : latest = new(text);
}
