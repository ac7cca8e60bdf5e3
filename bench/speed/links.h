/* A stack is a list of links. Each one calls the next, and notes nothing; the last is a C leaf. */
#pragma once

#include <stddef.h>

typedef void link_function(void *const *rest);

enum { NATIVE_LINKS = 4096 };

/* The same source is built with and without frame pointers, and as a library. */
extern link_function *const framed_links[NATIVE_LINKS];
extern link_function *const frameless_links[NATIVE_LINKS];

/* JIT code: methods in the shape that RyuJIT gives them, with its unwind format. */
enum { JIT_METHOD_SIZE = 64 };
void jit_map(size_t count);
link_function *jit_method(size_t index);
void jit_register(size_t index);
void jit_unregister(size_t index);
