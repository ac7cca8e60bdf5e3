/* void call_on_stack(void *argument, void (*function)(void *), void *stack_top)
 *
 * Calls function(argument) on another stack, and then returns to this one. */

/* The hint forms assemble for any ARMv8 CPU. paciasp is also a landing pad for BTI. */
#if defined(__ARM_FEATURE_PAC_DEFAULT)
#define SIGN_RETURN_ADDRESS hint #25 /* paciasp */; .cfi_negate_ra_state
#define AUTHENTICATE_RETURN_ADDRESS hint #29 /* autiasp */; .cfi_negate_ra_state
#else
#define SIGN_RETURN_ADDRESS hint #34 /* bti c */
#define AUTHENTICATE_RETURN_ADDRESS
#endif

    .section .text.call_on_stack, "ax", %progbits
    .balign 4
    .globl call_on_stack
    .hidden call_on_stack
    .type call_on_stack, %function
call_on_stack:
    .cfi_startproc
    SIGN_RETURN_ADDRESS
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    AUTHENTICATE_RETURN_ADDRESS
    ret
    .cfi_endproc
    .size call_on_stack, . - call_on_stack

/* The linker marks its output as protected only if every input has this note. The code is compatible
 * with a shadow stack, since it switches only the data stack and returns from every call. */
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5 /* the sizes of the name and of the property; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000000, 4 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, and the size of its value */
#if defined(__ARM_FEATURE_PAC_DEFAULT)
    .long 7, 0 /* BTI, PAC and GCS; padding */
#else
    .long 5, 0 /* BTI and GCS; padding */
#endif

    .section .note.GNU-stack, "", %progbits
