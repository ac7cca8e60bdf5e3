/* void call_on_stack(void *argument, void (*function)(void *), void *stack_top)
 *
 * Calls function(argument) on another stack, and then returns to this one. */
    .section .text.call_on_stack, "ax", @progbits
    .globl call_on_stack
    .hidden call_on_stack
    .type call_on_stack, @function
call_on_stack:
    .cfi_startproc
    endbr64
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size call_on_stack, . - call_on_stack

/* The linker marks its output as protected only if every input has this note. The code is compatible
 * with a shadow stack, since it switches only the data stack and returns from every call. */
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5 /* the sizes of the name and of the property; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000002, 4 /* GNU_PROPERTY_X86_FEATURE_1_AND, and the size of its value */
    .long 3, 0 /* IBT and SHSTK; padding */

    .section .note.GNU-stack, "", @progbits
