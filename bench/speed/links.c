/* Defines the 4,096 C functions from which the speed benchmarks build stacks. See links.h. */
#include "links.h"

#ifndef LINKS
#define LINKS framed_links
#endif

/* A function's number sets the size of its frame, and keeps the compiler from merging it with
 * another. */
#define DEFINE(number)                                                                             \
    static void link_##number(void *const *rest)                                                   \
    {                                                                                              \
        volatile int locals[1 + (0##number) % 16];                                                 \
        ((link_function *)*rest)(rest + 1);                                                        \
        locals[0] = 0##number;                                                                     \
        (void)locals[0];                                                                           \
    }
#define NAME(number) link_##number,

/* These macros paste four octal digits together, to make the numbers from 0000 to 7777. */
// clang-format off
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) \
                       each(n##4) each(n##5) each(n##6) each(n##7)
#define BLOCK(each, n) EIGHT(each, n##0) EIGHT(each, n##1) EIGHT(each, n##2) EIGHT(each, n##3) \
                       EIGHT(each, n##4) EIGHT(each, n##5) EIGHT(each, n##6) EIGHT(each, n##7)
#define PAGE(each, n) BLOCK(each, n##0) BLOCK(each, n##1) BLOCK(each, n##2) BLOCK(each, n##3) \
                      BLOCK(each, n##4) BLOCK(each, n##5) BLOCK(each, n##6) BLOCK(each, n##7)
#define EVERY(each) PAGE(each, 0) PAGE(each, 1) PAGE(each, 2) PAGE(each, 3) \
                    PAGE(each, 4) PAGE(each, 5) PAGE(each, 6) PAGE(each, 7)
// clang-format on

EVERY(DEFINE)

__attribute__((visibility("default"))) link_function *const LINKS[NATIVE_LINKS] = {EVERY(NAME)};
