/* The interface between file.c, which reads a JIT's file, and the parser of each file format.
 * Nothing in this directory is signal-safe. */
#pragma once

#include "sources/ranges.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/types.h>

struct parser {
    struct ranges ranges;
    int registered; /* the number of methods that this call has registered */
    bool has_header;
    bool has_method;
    const struct dialect *dialect; /* NULL unless the JIT has been recognised */
    /* A jitdump's unwind information for its next method. file.c frees it on closing. */
    uint8_t *unwinding;
    size_t unwinding_size;
};

enum { LARGEST_RECORD = 64 << 20 };

/* A parser consumes the record that starts at bytes, and may modify those bytes. It returns the
 * record's size, which may exceed the size that it was given. It returns 0 if it needs more bytes,
 * or a negative errno value. */
typedef int64_t record_parser(struct parser *parser, uint8_t *bytes, size_t size);

record_parser parse_jitdump;
record_parser parse_perf_map;

enum { MARK_SIZE = 64 };

struct jitunwind_file {
    record_parser *parse;
    struct parser parser;
    off_t offset;            /* where the next record starts */
    uint8_t mark[MARK_SIZE]; /* the bytes before offset; if they change, the file was rewritten */
    struct follower {
        pid_t process; /* that has a thread which follows the file, or 0 */
        pthread_t thread;
        pthread_mutex_t lock; /* over the fields above, while there is such a thread */
        sem_t stop;
        jitunwind_error_handler *on_error;
        void *argument;
    } follower;
    char path[];
};

/* Counts a registration if it succeeded. Returns -ENOMEM, which is the only error worth a retry, or
 * else 0. */
int parser_count(struct parser *parser, int error);
/* Registers a method that has a name, with the conventions of its JIT, and counts it. */
int parser_register(struct parser *parser, struct jitunwind_method method);
