/* A tiny JIT that shows how to use the library. It generates one function, registers it, and prints
 * the stack from inside a function that the generated code calls. Build it with:
 *
 *     cc jit.c $(pkg-config --cflags --libs jitunwind) */
#include <jitunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The machine code of `void call(void (*callee)(void))`, and the unwind data that a compiler would
 * give it. */
#ifdef __aarch64__
static const uint32_t code[] = {
    0xa9bf7bfd, /* stp fp, lr, [sp, #-16]! */
    0xd63f0000, /* blr x0 */
    0xa8c17bfd, /* ldp fp, lr, [sp], #16 */
    0xd65f03c0, /* ret */
};
static const uint8_t info[] = {4, 0, 0x20, 0x08, 0x81, 0xe4, 0xe4, 0xe4}; /* save_fplr_x, end */
#define FORMAT JITUNWIND_ARM64_XDATA
#else
static const uint8_t code[] = {
    0x53,       /* push rbx */
    0xff, 0xd7, /* call rdi */
    0x5b,       /* pop rbx */
    0xc3,       /* ret */
};
static const uint8_t info[] = {1, 1, 1, 0, 1, 0x30, 0, 0}; /* UWOP_PUSH_NONVOL rbx */
#define FORMAT JITUNWIND_X64_UNWIND_INFO
#endif

static int print_frame(void *unused, const struct jitunwind_frame *frame)
{
    char name[64] = "native code";
    (void)unused;
    jitunwind_lookup((const char *)frame->pc - 1, NULL, name, sizeof name);
    printf("%p %s\n", (void *)frame->pc, name);
    return 0;
}

static void print_stack(void)
{
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .on_frame = print_frame};
    puts(jitunwind_end_name((enum jitunwind_end)jitunwind_walk(&options)));
}

int main(void)
{
    char *memory = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return EXIT_FAILURE;
    memcpy(memory, code, sizeof code);
    __builtin___clear_cache(memory, memory + sizeof code);

    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = memory,
                                            .code_size = sizeof code,
                                            .format = FORMAT,
                                            .info = info,
                                            .info_size = sizeof info,
                                            .name = "Tiny.Call"};
    int error = jitunwind_register(&method);
    if (error) {
        (void)fprintf(stderr, "jitunwind_register: %s\n", strerror(-error));
        return EXIT_FAILURE;
    }
    ((void (*)(void (*)(void)))memory)(print_stack);
    return jitunwind_unregister(memory) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
