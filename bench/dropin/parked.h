/* Parks a fiber by hand, and runs a function on the stack of a parked one. During that call, the
 * CFI of visit describes the frame that park made, and not its own. So an unwinder goes from visit
 * straight to the caller of park. Tarantool takes its fibers' backtraces in this way. */
#pragma once

/* Saves FP and the return address on the stack, stores SP, and calls leave, which must not return
 * or use the words above SP. */
void park(void **sp, void (*leave)(void));
/* The function gets the visitor's own SP, and must return it. */
void visit(void *sp, void *(*function)(void *own_sp));

#define FUNCTION(name, body)                                                                       \
    __asm__(".text\n.globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" body  \
            ".cfi_endproc\n.size " name ", . - " name)

// clang-format off
#ifdef __aarch64__
#define PUSH_RECORD "stp x29, x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x29, -16\n.cfi_offset x30, -8\n"
FUNCTION("park", PUSH_RECORD "mov x2, sp\nstr x2, [x0]\nblr x1\nbrk #0\n");
FUNCTION("visit", PUSH_RECORD "mov x2, sp\nmov sp, x0\nldr x29, [sp]\nmov x0, x2\nblr x1\n"
         "mov sp, x0\nldp x29, x30, [sp], #16\n.cfi_def_cfa_offset 0\nret\n");
#else
#define PUSH_RECORD "push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"
FUNCTION("park", PUSH_RECORD "mov %rsp, (%rdi)\ncall *%rsi\nud2\n");
FUNCTION("visit", PUSH_RECORD "xchg %rdi, %rsp\nmov (%rsp), %rbp\ncall *%rsi\n"
         "mov %rax, %rsp\npop %rbp\n.cfi_def_cfa_offset 8\nret\n");
#endif
// clang-format on
