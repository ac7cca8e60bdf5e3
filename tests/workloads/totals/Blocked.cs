// Scenarios with threads that wait, in the runtime and in the C library.
using System.Diagnostics;
using System.IO.Pipes;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static Totals.Program;

namespace Totals;

static unsafe class Blocked
{
    const int Interrupted = 4, Day = 86400, Unix = 1, Stream = 1, SocketLevel = 1, ReceiveTimeout = 20;

    [DllImport("libc", SetLastError = true)] static extern int poll(void* descriptors, nuint count, int milliseconds);
    [DllImport("libc", SetLastError = true)] static extern int select(int count, void* read, void* write, void* error, long* time);
    [DllImport("libc", SetLastError = true)] static extern int nanosleep(long* time, long* left);
    [DllImport("libc", SetLastError = true)] static extern nint recv(int socket, void* buffer, nuint size, int flags);
    [DllImport("libc")] static extern int socketpair(int family, int type, int protocol, int* sockets);
    [DllImport("libc")] static extern int setsockopt(int socket, int level, int option, long* value, uint size);
    [DllImport("libc")] static extern int pthread_mutex_lock(void* mutex);

    static readonly object held = new();
    static readonly void* mutex = NativeMemory.AllocZeroed(64);

    static long* Time(long* time, double seconds, double parts)
    {
        time[0] = (long)seconds;
        time[1] = (long)(seconds % 1 * parts);
        return time;
    }

    [MethodImpl(Kept)] static int Poll(double seconds) => poll(null, 0, (int)(seconds * 1000));
    [MethodImpl(Kept)] static int Select(double seconds) { long* time = stackalloc long[2]; return select(0, null, null, null, Time(time, seconds, 1e6)); }
    [MethodImpl(Kept)] static int Nanosleep(double seconds) { long* time = stackalloc long[2]; return nanosleep(Time(time, seconds, 1e9), null); }

    [MethodImpl(Kept)]
    static int Recv(double seconds)
    {
        int* sockets = stackalloc int[2];
        long* time = stackalloc long[2];
        socketpair(Unix, Stream, 0, sockets);
        setsockopt(sockets[0], SocketLevel, ReceiveTimeout, Time(time, seconds, 1e6), 16);
        return (int)recv(sockets[0], time, 1, 0);
    }

    static Socket Listen()
    {
        var listener = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        listener.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        listener.Listen();
        return listener;
    }

    [MethodImpl(Kept)] static void Sleep() => Thread.Sleep(Day * 1000);
    [MethodImpl(Kept)] static void Enter() => Monitor.Enter(held);
    [MethodImpl(Kept)] static void Pulse() { var own = new object(); lock (own) Monitor.Wait(own); }
    [MethodImpl(Kept)] static void Event() => new ManualResetEvent(false).WaitOne();
    [MethodImpl(Kept)] static void Semaphore() => new SemaphoreSlim(0).Wait();
    [MethodImpl(Kept)] static void Task() => new TaskCompletionSource().Task.Wait();
    [MethodImpl(Kept)] static void Join() => Start(() => Thread.Sleep(Day * 1000))[0].Join();
    [MethodImpl(Kept)] static void Accept() { using var listener = Listen(); listener.Accept(); }
    [MethodImpl(Kept)] static void Pipe() { using var pipe = new AnonymousPipeServerStream(PipeDirection.In); pipe.ReadByte(); }
    [MethodImpl(Kept)] static void Mutex() => pthread_mutex_lock(mutex);
    [MethodImpl(Kept)] static void InPoll() => Poll(Day);
    [MethodImpl(Kept)] static void InSelect() => Select(Day);
    [MethodImpl(Kept)] static void InNanosleep() => Nanosleep(Day);
    [MethodImpl(Kept)] static void InRecv() => Recv(Day);

    [MethodImpl(Kept)] static void Outer(Action way) => Middle(way);
    [MethodImpl(Kept)] static void Middle(Action way) => way();

    public static void InEveryWay()
    {
        Action[] ways = { Sleep, Enter, Pulse, Event, Semaphore, Task, Join, Accept, Pipe, Mutex, InPoll, InSelect, InNanosleep, InRecv };
        Monitor.Enter(held);
        pthread_mutex_lock(mutex);
        Start(ways.Select(way => (Action)(() => Outer(way))).ToArray());
        foreach (Action way in ways)
            Say(way.Method.Name, 1);
        Thread.Sleep(TimeSpan.FromSeconds(Seconds));
    }

    // These calls have no retry loop, so an interruption would show. The work between them makes the CPU timers fire
    // too.
    public static void Timeouts()
    {
        const double Asked = 0.02;
        Together(new Func<double, int>[] { Poll, Select, Nanosleep, Recv }.Select(call => (Action)(() =>
        {
            var times = new List<double>();
            int interruptions = 0;
            while (times.Count < Seconds / Asked)
            {
                Spin(0.001);
                var watch = Stopwatch.StartNew();
                interruptions += call(Asked) < 0 && Marshal.GetLastPInvokeError() == Interrupted ? 1 : 0;
                times.Add(watch.Elapsed.TotalSeconds / Asked);
            }
            Say($"interrupted.{call.Method.Name}", interruptions);
            Say($"shortest.{call.Method.Name}", times.Min());
        })).ToArray());
    }
}
