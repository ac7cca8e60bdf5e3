/* The agents that the command carries. GNU_AGENT and MUSL_AGENT are quoted paths. */
    .macro embed name, path
    .globl \name, \name\()_size
    .balign 8
\name\()_size:
    .quad 1f - \name
\name:
    .incbin "\path"
1:
    .endm

    .section .rodata
    embed gnu_agent, GNU_AGENT
    embed musl_agent, MUSL_AGENT

    .section .note.GNU-stack, "", %progbits
