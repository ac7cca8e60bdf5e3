/* The wrapper that replaces every signal handler while a thread is stepped; see stepper.c. It
 * preserves SP, the return address and the handler's three arguments. It may overwrite other
 * registers, because the kernel restores them when the handler returns. */
#include <sys/syscall.h>

#define UNBLOCK 1
#define TRAP_BIT 16

.macro export name
    .globl \name
    .hidden \name
\name:
.endm

    .text
#ifdef __aarch64__

export stepper_wrapper
    hint #34 /* bti c */
    mov x9, x0
    mov x8, #SYS_gettid
    svc #0
    adrp x10, stepper_thread
    ldr w10, [x10, :lo12:stepper_thread]
    cmp w0, w10
    mov x0, x9
    adrp x16, stepper_entry
    ldr x16, [x16, :lo12:stepper_entry]
    b.eq 1f
    adrp x16, stepper_handlers
    add x16, x16, :lo12:stepper_handlers
    ldr x16, [x16, w0, uxtw #3]
1:  br x16

export stepper_announce
    mov x10, x1
    mov x11, x2
    mov x0, #UNBLOCK
    adr x1, trap_mask
    mov x2, #0
    mov x3, #8
    mov x8, #SYS_rt_sigprocmask
    svc #0
    mov x0, x9
    mov x1, x10
    mov x2, x11
export stepper_handler_trap
    brk #0
export stepper_resume_trap
    brk #0

#else

export stepper_wrapper
    mov $SYS_gettid, %eax
    syscall
    cmp stepper_thread(%rip), %eax
    mov stepper_entry(%rip), %rax
    je 1f
    lea stepper_handlers(%rip), %rax
    mov (%rax, %rdi, 8), %rax
1:  jmp *%rax

export stepper_announce
    mov %rdi, %r12
    mov %rsi, %r8
    mov %rdx, %r9
    mov $UNBLOCK, %edi
    lea trap_mask(%rip), %rsi
    xor %edx, %edx
    mov $8, %r10d
    mov $SYS_rt_sigprocmask, %eax
    syscall
    mov %r12, %rdi
    mov %r8, %rsi
    mov %r9, %rdx
export stepper_handler_trap
    int3
    nop /* so that the two traps report different addresses from the next label */
export stepper_resume_trap
    int3

#endif

    .balign 8
trap_mask:
    .quad TRAP_BIT

    .section .note.GNU-stack, "", %progbits
