/* The agents that the command carries. GNU_AGENT and MUSL_AGENT are quoted paths, if defined. */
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

    .section .rodata
    embed gnu_agent, GNU_AGENT
    embed musl_agent, MUSL_AGENT

    .section .note.GNU-stack, "", %progbits
