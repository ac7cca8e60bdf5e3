// Scenarios that call the agent as an application does through Pyroscope's NuGet package.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Pyroscope;
using static Totals.Program;

namespace Totals;

static unsafe class Package
{
    [MethodImpl(Kept)] static void Tagged() => Spin(Seconds);
    [MethodImpl(Kept)] static void OldStyle() => Spin(Seconds);
    [MethodImpl(Kept)] static void Guarded() => Spin(Seconds);
    [MethodImpl(Kept)] static void WhilePaused() => Spin(Seconds);
    [MethodImpl(Kept)] static void Resumed() => Say("cpu.Resumed", Spin(Seconds));

    public static void Use()
    {
        Say("version", Marshal.PtrToStringUTF8(Imports.GetPyroscopeProfilerVersion())!);
        Say("ready", *(byte*)Imports.GetNativeProfilerIsReadyPtr());
        Imports.SetApplicationInfoForAppDomain("id", "service", null, null);
        Imports.SetPyroscopeBasicAuth(null, null);
        Imports.SetPyroscopeAuthToken("from-the-package");
        Imports.SetDynamicTag(null, "no key");
        Imports.SetDynamicTag("gone", "soon");
        Imports.SetDynamicTag("gone", null);
        Imports.SetDynamicTag("city", "Zürich");
        Imports.SetDynamicTag("long", new string('x', 10000));
        for (int i = 0; i < 17; i++)
            Imports.SetDynamicTag($"key{i}", $"{i}");
        var words = (ulong*)Imports.GetPointerToNativeTraceContext();
        Convert.FromHexString("0102030405060708" + "a0a1a2a3a4a5a6a7b0b1b2b3b4b5b6b7").CopyTo(new Span<byte>(words + 1, 24));
        Tagged();
        Imports.ClearDynamicTags();
        words[0] = 1;
        Guarded();
        Together(() =>
        {
            OldImports.SetDynamicTag("age", "old");
            ((ulong*)OldImports.GetPointerToNativeTraceContext())[1] = 0x0102030405060708;
            OldStyle();
        });
    }

    static void SetAll(bool enabled)
    {
        Imports.SetCPUTrackingEnabled(enabled);
        Imports.SetAllocationTrackingEnabled(enabled);
        Imports.SetContentionTrackingEnabled(enabled);
        Imports.SetExceptionTrackingEnabled(enabled);
    }

    public static void Toggle()
    {
        WaitForEvents();
        for (int round = 0; round < 50; round++)
        {
            Together(Enumerable.Repeat<Action>(() =>
            {
                for (int i = 0; i < 50; i++)
                {
                    SetAll(i % 2 == 0);
                    Imports.SetDynamicTag("turn", $"{i}");
                    try { throw new InvalidOperationException(new string('x', 20000)); }
                    catch (InvalidOperationException) { }
                }
            }, 4).ToArray());
        }
        SetAll(false);
        WhilePaused();
        SetAll(true);
        Resumed();
    }
}
