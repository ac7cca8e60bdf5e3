/* Safe reads of memory that may be unmapped, or may not have the layout that we expect. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies all of the bytes, or returns false. Parsers read through such a function so that tests and
 * fuzzers can supply the memory. */
typedef bool peek_function(uint64_t address, void *buffer, size_t size);

/* Reads this process's memory. The kernel makes the copy, so it cannot fault. It may open a pipe,
 * so a signal handler must not call it. */
peek_function peek_process;
/* A signal-safe form of peek_process. It has no fallback, so it fails where process_vm_readv is
 * refused. */
peek_function peek_process_at_once;
/* The same, but it also works under user-mode QEMU, which does not implement that call. There it
 * probes the page and then copies, so it faults if another thread unmaps the page in between. The
 * bytes must not cross a multiple of 4 KiB. */
peek_function peek_process_or_probe;
