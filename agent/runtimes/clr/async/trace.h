/* The evidence that a signal handler leaves in a sample, for the worker to check. */
#pragma once

#include "agent/runtimes/clr/async/reader.h"
#include "agent/session/async_callers.h"

/* A dispatcher calls a state machine either directly or through a callback. */
enum { MOST_CALLEES = 2, MOST_CANDIDATES = 8, MOST_LINKS = 2 * MOST_AWAITING_METHODS };

/* One object in a chain of continuations. */
struct link {
    uint64_t class_id : 56;
    uint64_t next : 8; /* the field that was followed from it, as in struct class_layout */
};

/* A box that a word of the frame points into. It may have been left there by an earlier call. */
struct candidate {
    uint32_t slots; /* the words that point to it, as in struct callee_hint */
    uint16_t first_link;
    uint16_t link_count;
    uint8_t state_machine; /* where it is in the box, as in struct class_layout */
    bool is_cut;           /* there was no room for the rest of the chain */
};

struct __attribute__((may_alias)) trace {
    uint32_t unloads;    /* see struct async */
    uint32_t dispatcher; /* the index of its frame */
    uint32_t callee_count;
    uint32_t candidate_count;
    uint32_t link_count;
    bool may_be_in_prolog; /* so `this` may not have been stored in the frame yet */
    /* For each callee, from the outermost, the key of its code and of the calls that led to it. */
    uint64_t keys[MOST_CALLEES];
    struct candidate candidates[MOST_CANDIDATES];
    /* This is here only because a handler has little stack. */
    struct reader reader;
    struct link links[MOST_LINKS];
};

_Static_assert(sizeof(struct trace) <= ASYNC_TRACE_WORDS * sizeof(uint64_t), "it fits in a sample");
