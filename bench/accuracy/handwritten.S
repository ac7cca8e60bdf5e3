/* Functions with the kinds of frame that other JITs generate. native.c copies them to anonymous
 * memory. As in tiny_jit.h, each takes a list of function pointers, and calls the first with the
 * rest of the list. Each function occupies 64 bytes. */
    .section .rodata
    .globl handwritten
    .balign 64
handwritten:
#ifdef __aarch64__
    /* This function saves the return address, but builds no frame record. */
    sub sp, sp, #32
    str x30, [sp, #8]
    ldr x1, [x0], #8
    blr x1
    ldr x30, [sp, #8]
    add sp, sp, #32
    ret

    /* This function's body comes after an early return. It also polls, as for a GC safepoint, after
     * it has released its frame. */
    .balign 64
    stp x29, x30, [sp, #-32]!
    mov x29, sp
    cbnz x0, 1f
    ldp x29, x30, [sp], #32
    ret
1:  ldr x1, [x0], #8
    blr x1
    ldp x29, x30, [sp], #32
    ldr x8, [sp]
    cmp x8, x8
    b.ne 2f
    ret
2:  brk #0

    /* A stub, which only jumps to its target. */
    .balign 64
    ldr x16, [x0], #8
    br x16

    /* A leaf that only lowers SP, as in the vDSO. */
    .balign 64
    sub sp, sp, #48
    str xzr, [sp]
    add sp, sp, #48
    ret
#else
    .intel_syntax noprefix
    sub rsp, 24
    add rdi, 8
    call [rdi - 8]
    add rsp, 24
    ret

    .balign 64
    push rbp
    mov rbp, rsp
    test rdi, rdi
    jnz 1f
    pop rbp
    ret
1:  add rdi, 8
    call [rdi - 8]
    pop rbp
    cmp rsp, rsp
    ja 2f
    ret
2:  int3

    .balign 64
    add rdi, 8
    jmp [rdi - 8]

    .balign 64
    sub rsp, 48
    mov qword ptr [rsp], 0
    add rsp, 48
    ret
#endif
    .balign 64

    .section .note.GNU-stack, "", %progbits
