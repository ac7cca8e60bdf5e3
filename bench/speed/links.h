/* The functions, called links, from which the speed benchmarks build stacks. A stack is given as a
 * list of links. Each link does nothing but call the next, and the last entry is a C function that
 * walks the stack. */
#pragma once

#include <stddef.h>

typedef void link_function(void *const *rest);

enum { NATIVE_LINKS = 4096 };

/* links.c is built three times: with frame pointers, without them, and as a shared library. */
extern link_function *const framed_links[NATIVE_LINKS];
extern link_function *const frameless_links[NATIVE_LINKS];

/* Links in JIT code, with RyuJIT's frame layout and unwind format. */
enum { JIT_METHOD_SIZE = 64 };
void jit_map(size_t count);
link_function *jit_method(size_t index);
void jit_register(size_t index);
void jit_unregister(size_t index);
