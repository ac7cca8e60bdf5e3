/* A minimal JIT for the benchmark and the tests. All its methods have one shape, with RyuJIT's
 * frame layout and unwind format. Each takes a list of function pointers, and calls the first with
 * the rest of the list. */
#pragma once

#include <jitunwind.h>
#include <string.h>

struct tiny_info {
    uint8_t bytes[16];
};

#ifdef __aarch64__

enum { TINY_CODE_SIZE = 24, TINY_RETURN_OFFSET = 16 };
#define TINY_FORMAT JITUNWIND_ARM64_XDATA

/* locals is in units of 16 bytes, from 1 to 7. */
static inline void tiny_emit(void *code, unsigned locals)
{
    unsigned words = 2 + 2 * locals;
    const uint32_t instructions[] = {
        0xa9807bfd | (-words & 0x7f) << 15, /* stp fp, lr, [sp, #-n]! */
        0x910003fd,                         /* mov fp, sp */
        0xf8408401,                         /* ldr x1, [x0], #8 */
        0xd63f0020,                         /* blr x1 */
        0xa8c07bfd | words << 15,           /* ldp fp, lr, [sp], #n */
        0xd65f03c0,                         /* ret */
    };
    memcpy(code, instructions, sizeof instructions);
}

static inline struct tiny_info tiny_info_for(unsigned locals)
{
    /* The method has one epilogue, which shares the prologue's unwind codes from the second on. The
     * codes are set_fp, save_fplr_x and end. */
    return (struct tiny_info){
        {TINY_CODE_SIZE / 4, 0, 0x60, 0x08, 0xe1, (uint8_t)(0x81 + 2 * locals), 0xe4, 0xe4}};
}

#else

enum { TINY_CODE_SIZE = 23, TINY_RETURN_OFFSET = 17 };
#define TINY_FORMAT JITUNWIND_X64_UNWIND_INFO

static inline void tiny_emit(void *code, unsigned locals)
{
    const uint8_t size = (uint8_t)(16 * locals);
    const uint8_t instructions[] = {
        0x55,                         /* push rbp */
        0x48, 0x83, 0xec, size,       /* sub rsp, n */
        0x48, 0x8d, 0x6c, 0x24, size, /* lea rbp, [rsp + n] */
        0x48, 0x83, 0xc7, 0x08,       /* add rdi, 8 */
        0xff, 0x57, 0xf8,             /* call [rdi - 8] */
        0x48, 0x83, 0xc4, size,       /* add rsp, n */
        0x5d,                         /* pop rbp */
        0xc3,                         /* ret */
    };
    memcpy(code, instructions, sizeof instructions);
}

static inline struct tiny_info tiny_info_for(unsigned locals)
{
    /* UWOP_ALLOC_SMALL, then UWOP_PUSH_NONVOL of rbp. */
    return (struct tiny_info){{1, 5, 2, 0, 5, (uint8_t)((2 * locals - 1) << 4 | 2), 1, 0x50}};
}

#endif

static inline struct jitunwind_method tiny_describe(const void *code, unsigned locals,
                                                    struct tiny_info *info)
{
    *info = tiny_info_for(locals);
    return (struct jitunwind_method){.struct_size = sizeof(struct jitunwind_method),
                                     .code = code,
                                     .code_size = TINY_CODE_SIZE,
                                     .format = TINY_FORMAT,
                                     .info = info,
                                     .info_size = 8};
}
