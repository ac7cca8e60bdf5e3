/* Reading memory that may be gone, or whose layout may not be the one that we know. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies all of the bytes, or returns false. Parsers take one, so that they can be fuzzed. */
typedef bool peek_function(uint64_t address, void *buffer, size_t size);

/* This process's memory. The kernel makes the copy, so it cannot fault. Not for signal handlers. */
peek_function peek_process;
/* The same, but it fails where process_vm_readv is refused. Signal-safe. */
peek_function peek_process_at_once;
