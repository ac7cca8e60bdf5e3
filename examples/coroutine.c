/* A tiny JIT with no unwind information. It runs a function on a stack of its own, and prints that
 * stack by name. Build it with:
 *
 *     cc coroutine.c $(pkg-config --cflags --libs jitunwind) */
#include <jitunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* There are three functions, SPACING bytes apart. `start` switches to the stack in its second
 * argument and calls `call`, which calls `jump`. That one stores a return address itself, as an
 * interpreter does, and jumps to the first argument. */
enum { SPACING = 64, START = 0, CALL = SPACING, JUMP = 2 * SPACING, CODE_SIZE = 3 * SPACING };
// clang-format off
#ifdef __aarch64__
enum { JUMP_RETURN = JUMP + 16 };
static const uint32_t code[][SPACING / 4] = {
    /* mov sp, x1; bl call */
    {0x9100003f, 0x9400000f},
    /* stp fp, lr, [sp, #-16]!; mov fp, sp; bl jump; ldp fp, lr, [sp], #16; ret */
    {0xa9bf7bfd, 0x910003fd, 0x9400000e, 0xa8c17bfd, 0xd65f03c0},
    /* stp fp, lr, [sp, #-16]!; mov fp, sp; adr lr, back; br x0; back: ldp fp, lr, [sp], #16; ret */
    {0xa9bf7bfd, 0x910003fd, 0x1000005e, 0xd61f0000, 0xa8c17bfd, 0xd65f03c0},
};
#else
enum { JUMP_RETURN = JUMP + 14 };
static const uint8_t code[][SPACING] = {
    /* mov rsp, rsi; call call */
    {0x48, 0x89, 0xf4, 0xe8, 56, 0, 0, 0},
    /* push rbp; mov rbp, rsp; call jump; pop rbp; ret */
    {0x55, 0x48, 0x89, 0xe5, 0xe8, 55, 0, 0, 0, 0x5d, 0xc3},
    /* push rbp; mov rbp, rsp; lea rax, [back]; push rax; jmp rdi; back: pop rbp; ret */
    {0x55, 0x48, 0x89, 0xe5, 0x48, 0x8d, 0x05, 3, 0, 0, 0, 0x50, 0xff, 0xe7, 0x5d, 0xc3},
};
#endif
// clang-format on

static void check(int result, const char *what)
{
    if (result < 0) {
        (void)fprintf(stderr, "%s: %s\n", what, strerror(-result));
        exit(EXIT_FAILURE);
    }
}

static void declare(const char *start, const char *name, uint32_t flags)
{
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = start,
                                            .code_size = SPACING,
                                            .format = JITUNWIND_FRAME_POINTERS,
                                            .name = name,
                                            .flags = flags};
    check(jitunwind_register(&method), "jitunwind_register");
}

/* A walk rejects a return address that follows no call, unless the repair hook accepts it. */
static int accept(void *known_return, struct jitunwind_return *address)
{
    return address->value == (uintptr_t)known_return;
}

static void print_stack_and_exit(void)
{
    uint64_t pcs[16];
    struct jitunwind_stack stack = {.struct_size = sizeof stack, .pcs = pcs, .capacity = 16};
    int end = jitunwind_capture(NULL, &stack);
    for (uint32_t i = 0; i < stack.depth; i++) {
        char name[64];
        check(jitunwind_find_name((const char *)pcs[i] - 1, name, sizeof name, NULL), "no name");
        puts(name);
    }
    puts(jitunwind_end_name((enum jitunwind_end)end));
    exit(EXIT_SUCCESS);
}

int main(void)
{
    static _Alignas(16) char stack[1 << 18];
    char *memory = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return EXIT_FAILURE;
    memcpy(memory, code, CODE_SIZE);
    __builtin___clear_cache(memory, memory + CODE_SIZE);
    declare(memory + START, "Tiny.Start", JITUNWIND_CODE_ROOT);
    declare(memory + JUMP, "Tiny.Jump", 0);
    check(jitunwind_set_repair_hook(accept, memory + JUMP_RETURN), "jitunwind_set_repair_hook");

    /* A JIT that already writes a perf map needs no other change, since the library can follow it.
     * Reading it once more makes sure that the newest lines have arrived. */
    char path[] = "/tmp/tiny-map-XXXXXX";
    struct jitunwind_file *map;
    int file = mkstemp(path);
    check(jitunwind_file_open(JITUNWIND_FILE_PERF_MAP, path, &map), "jitunwind_file_open");
    check(jitunwind_file_follow(map, NULL, NULL), "jitunwind_file_follow");
    (void)dprintf(file, "%lx %x Tiny.Call\n", (unsigned long)(memory + CALL), SPACING);
    check(jitunwind_file_read(map), "jitunwind_file_read");
    unlink(path);

    ((void (*)(void (*)(void), void *))memory)(print_stack_and_exit, stack + sizeof stack);
    return EXIT_FAILURE;
}
