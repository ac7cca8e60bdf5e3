/* Generates and registers the JIT methods from which the speed benchmarks build stacks. See
 * links.h. */
#include "links.h"
#include "tiny_jit.h"

#include <stdlib.h>
#include <sys/mman.h>

static char *heap;

static unsigned locals_of(size_t index)
{
    return 1 + (unsigned)(index % 7);
}

void jit_map(size_t count)
{
    size_t size = count * JIT_METHOD_SIZE;
    heap = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (heap == MAP_FAILED)
        abort();
    for (size_t index = 0; index < count; index++)
        tiny_emit(heap + index * JIT_METHOD_SIZE, locals_of(index));
    __builtin___clear_cache(heap, heap + size);
    if (mprotect(heap, size, PROT_READ | PROT_EXEC) != 0)
        abort();
}

link_function *jit_method(size_t index)
{
    return (link_function *)(heap + index * JIT_METHOD_SIZE);
}

void jit_register(size_t index)
{
    struct tiny_info info;
    struct jitunwind_method method = tiny_describe(jit_method(index), locals_of(index), &info);
    if (jitunwind_register(&method) != 0)
        abort();
}

void jit_unregister(size_t index)
{
    if (jitunwind_unregister(jit_method(index)) != 0)
        abort();
}
