/* Taking samples in a signal handler, and handing them to the worker. */
#pragma once

#include <jitunwind.h>
#include <semaphore.h>
#include <stdbool.h>

enum { DEEPEST_STACK = 1024 };

struct raw_frame {
    uint64_t address;  /* inside the instruction: a return address, less one */
    uint64_t function; /* 0 if unknown */
    uint64_t cookie;
    uint64_t is_registered;
};

struct sample {
    uint32_t periods; /* more than one if the timer overran */
    uint32_t depth;
    enum jitunwind_end end;
    struct raw_frame frames[DEEPEST_STACK]; /* innermost first */
};

/* Installs the handler, which posts wake when samples pile up. Returns its signal, or 0. */
int samples_start(sem_t *wake);

void samples_drain(void (*take)(void *argument, const struct sample *sample), void *argument);
/* The periods that were lost to a full queue since the last call. */
uint64_t samples_take_dropped(void);
