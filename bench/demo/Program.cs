// The demo's program: a shop that prices orders until compare.c has caught a sample to show.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Shop;

static class Program
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    [DllImport("compare")]
    static extern void compare_start([MarshalAs(UnmanagedType.LPUTF8Str)] string unwinders);

    [DllImport("compare")]
    static extern int compare_print();

    [MethodImpl(Kept)]
    static int Tax(int cents) => cents / 5;

    [MethodImpl(Kept)]
    static int PriceItem(int item) => item * 7 + Tax(item * 7);

    [MethodImpl(Kept)]
    static int PriceOrder(int order) => PriceItem(order) + PriceItem(order + 1) + 1;

    [MethodImpl(Kept)]
    static int ServeCustomers(int count)
    {
        int total = 0;
        for (int order = 0; order < count; order++)
            total += PriceOrder(order);
        return total;
    }

    [MethodImpl(Kept)]
    static void Main(string[] arguments)
    {
        ServeCustomers(1);
        compare_start(arguments[0]);
        do
            ServeCustomers(500_000);
        while (compare_print() == 0);
    }
}
