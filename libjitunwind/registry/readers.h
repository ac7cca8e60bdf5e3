/* Who is reading the registry, so that writers know when a removed record can be freed.
 *
 * A reader claims a slot by writing the current epoch in it. A writer unlinks a record and then
 * closes the epoch; the record is unreachable once no slot holds that epoch or an older one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { READER_SLOTS = 32 };

/* Returns a slot, or -1 if all are taken. */
int readers_enter(void);
void readers_leave(int slot);

/* For writers. */
uint64_t readers_close_epoch(void);
bool readers_have_left(uint64_t epoch);
/* Sleeps until they have. */
void readers_wait(uint64_t epoch);
/* In the child of a fork, where the readers' threads are gone. */
void readers_reset(void);
