using System.Text;

namespace Jitunwind;

enum LabelSource { Span, Scope }

/// <summary>One thread's labels, laid out as the agent's struct label_block. Its signal handler may read them at any moment.</summary>
unsafe struct LabelBlock
{
    public const int Capacity = 4088;

    uint size;
    uint spanMark;
    fixed byte list[Capacity];

    [ThreadStatic] static LabelBlock* blocks;

    /// <summary>Sets the calling thread's labels from one source, to one list followed by another. It must not throw, since it runs whenever async code changes threads.</summary>
    public static void Write(LabelSource source, byte[]? list, ReadOnlySpan<byte> more = default, uint spanMark = 0)
    {
        if (blocks == null && (list == null || (blocks = Native.LabelBlocks()) == null))
            return;
        LabelBlock* block = blocks + (int)source;
        Volatile.Write(ref block->size, 0);
        var room = new Span<byte>(block->list, Capacity);
        if (list == null || !list.AsSpan().TryCopyTo(room) || !more.TryCopyTo(room[list.Length..]))
            return;
        block->spanMark = spanMark;
        Volatile.Write(ref block->size, (uint)(list.Length + more.Length));
    }

    /// <summary>Formats one label for a list. A long value is cut just past the agent's limit, so that the agent still reports it.</summary>
    public static string Entry(string name, string value)
    {
        const int MostValueBytes = 2048 + 4;
        if (value.Length > MostValueBytes / 3)
        {
            Encoding.UTF8.GetEncoder().Convert(value, stackalloc byte[MostValueBytes], true, out int used, out _, out _);
            value = value[..used];
        }
        return $"{Native.WithoutTerminators(name)}\0{Native.WithoutTerminators(value)}\0";
    }
}
