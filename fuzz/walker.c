/* The input is code, then registers, then a stack. No walk may fault, and the two must agree. */
#include "fuzz.h"

#include "host.h"

#include <sys/mman.h>

enum { PAGE = 4096, CODE_SIZE = 128, STACK_WORDS = 64, DEEPEST = 32, WORD_INPUT = 3 };

struct walk {
    int depth;
    void *pcs[DEEPEST];
    uint64_t sps[DEEPEST];
};

static int keep(void *argument, const struct jitunwind_frame *frame)
{
    struct walk *walk = argument;
    walk->sps[walk->depth] = frame->sp;
    walk->pcs[walk->depth++] = (void *)frame->pc;
    return 0;
}

/* A word is a small distance from one of the places that matter. */
static uint64_t word_from(const uint8_t *input, const uint8_t *code, const uint64_t *stack)
{
    int64_t distance = (int16_t)(input[1] | input[2] << 8);
    const uint64_t words[] = {(uintptr_t)code + (uint64_t)distance % (CODE_SIZE + 8),
                              (uintptr_t)(stack + (uint64_t)distance % STACK_WORDS),
                              (uintptr_t)stack + input[1],
                              (uintptr_t)qsort + (uint64_t)distance * 4,
                              (uintptr_t)keep + (uint64_t)distance,
                              (uintptr_t)code + CODE_SIZE + (uint64_t)distance % 64 - 32,
                              (uint64_t)distance,
                              (uint64_t)distance << 40};
    return words[input[0] % (sizeof words / sizeof *words)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t *code;
    uint8_t input[CODE_SIZE + (1 + HOST_REGISTER_COUNT + STACK_WORDS) * WORD_INPUT] = {0};
    uint64_t padded[3 * STACK_WORDS] = {0};
    uint64_t *stack = padded + STACK_WORDS;
    ucontext_t context = {0};
    if (!code) { /* it ends at a page that cannot be read */
        code = mmap(NULL, (size_t)2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(mprotect(code, PAGE, PROT_READ | PROT_WRITE) == 0);
        code += PAGE - CODE_SIZE;
    }
    memcpy(input, data, size < sizeof input ? size : sizeof input);
    memcpy(code, input, CODE_SIZE);
    const uint8_t *next = input + CODE_SIZE;
    for (unsigned i = 0; i <= HOST_REGISTER_COUNT; i++, next += WORD_INPUT) {
        size_t offset = i ? host_context_offset(i - 1) : HOST_CONTEXT_PC;
        memcpy((char *)&context + offset, &(uint64_t){word_from(next, code, stack)}, WORD_SIZE);
    }
    for (unsigned i = 0; i < STACK_WORDS; i++, next += WORD_INPUT)
        stack[i] = word_from(next, code, stack);

    const struct jitunwind_method method = {
        .struct_size = sizeof method, .code = code, .code_size = CODE_SIZE};
    require(size % 2 || jitunwind_register(&method) == 0);
    struct walk slow = {0};
    struct walk fast = {0};
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = &context,
                                                   .on_frame = keep,
                                                   .argument = &slow,
                                                   .max_frames = DEEPEST};
    require(jitunwind_walk(&options) >= 0 && slow.depth > 0);
    struct jitunwind_stack captured = {sizeof captured, (uint64_t *)fast.pcs, NULL, DEEPEST, 0};
    int fast_end = jitunwind_capture(
        &(struct jitunwind_walk_options){.struct_size = sizeof options, .ucontext = &context},
        &captured);
    /* Where the second walk ran out of work, it can be held only to what it found. */
    fast.depth = (int)captured.depth;
    if (fast_end == JITUNWIND_END_OVER_BUDGET && fast.depth < slow.depth)
        slow.depth = fast.depth;
    /* Beyond the input lie other frames, which change between the two walks. */
    for (int i = 0; i < slow.depth && slow.sps[i] - (uintptr_t)stack <= STACK_WORDS * sizeof *stack;
         i++)
        require(i < fast.depth && fast.pcs[i] == slow.pcs[i]);
    require(size % 2 || jitunwind_unregister(code) == 0);
    return 0;
}
