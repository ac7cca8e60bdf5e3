/* The agents and the start-up hook that the command carries. GNU_AGENT, MUSL_AGENT and HOOK are
 * quoted paths, if defined. */
    .macro embed name, path
    .globl \name, \name\()_size
    .balign 8
\name\()_size:
    .quad 1f - \name
\name:
    .ifnb \path
    .incbin "\path"
    .endif
1:
    .endm

#ifndef GNU_AGENT
#define GNU_AGENT
#endif
#ifndef MUSL_AGENT
#define MUSL_AGENT
#endif
#ifndef HOOK
#define HOOK
#endif

    .section .rodata
    embed gnu_agent, GNU_AGENT
    embed musl_agent, MUSL_AGENT
    embed startup_hook, HOOK

/* This file has no code. Without the note it would still remove the command's branch protection. */
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5 /* the sizes of the name and of the property; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
#ifdef __aarch64__
    .long 0xc0000000, 4, 7, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI, PAC and GCS */
#else
    .long 0xc0000002, 4, 3, 0 /* GNU_PROPERTY_X86_FEATURE_1_AND: IBT and SHSTK */
#endif

    .section .note.GNU-stack, "", %progbits
