/* What the worker has learned of classes and frames, in a table that a signal handler can read. A
 * hint may be lost or out of date. That costs time or a sample's callers, and gives no wrong ones,
 * since the worker checks every trace. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { HINT_SET_BITS = 10, HINT_WAYS = 4 };

/* What a dispatcher has called, directly or through a callback. */
enum callee_kind { CALLEE_OTHER, CALLEE_CALLBACK, CALLEE_STATE_MACHINE };

/* The values of `next` that are not offsets. */
enum { NEXT_NONE = 0, NEXT_FIRST_ELEMENT = UINT8_MAX };

/* Offsets are in words, from the start of an object. */
struct class_layout {
    uint8_t next;          /* of the reference that leads towards whatever awaits the object */
    uint8_t state_machine; /* or 0 if the class is not a box */
};

struct callee_hint {
    uint32_t slots;   /* a bit for each word of the frame, modulo 32, that may hold `this` */
    uint8_t kind;     /* enum callee_kind */
    uint8_t failures; /* samples in which no box was found, if none ever has been */
};

enum { MOST_FAILURES = 63 };
#define EVERY_SLOT UINT32_MAX

struct hints {
    /* Relaxed: each word is a whole hint, with part of its key's hash. */
    _Atomic uint64_t words[HINT_WAYS << HINT_SET_BITS];
    unsigned replacements;
};

/* Gives the key of a sequence of numbers, one at a time. */
uint64_t hints_mix(uint64_t key, uint64_t number);

/* These two are signal-safe. If there is no hint, they return false and leave the result alone. */
bool hints_find_class(const struct hints *hints, uint64_t id, struct class_layout *layout);
bool hints_find_callee(const struct hints *hints, uint64_t key, struct callee_hint *hint);

/* Only the worker calls these. */
void hints_set_class(struct hints *hints, uint64_t id, struct class_layout layout);
void hints_set_callee(struct hints *hints, uint64_t key, struct callee_hint hint);
