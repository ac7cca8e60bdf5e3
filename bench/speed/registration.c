/* Usage: registration METHODS
 * Registers that many methods in random address order, and prints the average time and heap memory
 * for each one as JSON. */
#include "common.h"
#include "links.h"

#include <malloc.h>
#include <stdio.h>

static double heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

int main(int count, char **arguments)
{
    size_t methods = count == 2 ? parse_count(arguments[1]) : 0;
    if (methods == 0)
        return EXIT_FAILURE;
    size_t *order = shuffled_numbers(methods, 1);
    jit_map(methods);
    double heap = heap_in_use();
    int64_t start = nanoseconds();
    for (size_t i = 0; i < methods; i++)
        jit_register(order[i]);
    double taken = (double)(nanoseconds() - start);
    printf("{\"nanoseconds\": %.1f, \"bytes\": %.1f}\n", taken / (double)methods,
           (heap_in_use() - heap) / (double)methods);
    free(order);
    return EXIT_SUCCESS;
}
