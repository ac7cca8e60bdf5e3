/* Who is reading the registry, so that writers know when a removed record can be freed.
 *
 * A reader claims a slot by writing the current epoch in it. A writer unlinks a record and then
 * closes the epoch; the record is unreachable once no slot holds that epoch or an older one. Nobody
 * waits for that. Memory that the registry only borrows must be given back at once, so a reader
 * also names the one such thing that it uses, and a writer waits for those readers alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { READER_SLOTS = 1024 };

/* Returns a slot, or -1 if all are taken. */
int readers_enter(void);
void readers_leave(int slot);
/* Names borrowed memory until the reader leaves or borrows again. It may be used if it is found
 * again afterwards. */
void readers_borrow(int slot, uint64_t name);

/* For writers. */
uint64_t readers_close_epoch(void);
/* What was unlinked before an epoch that is older than this one can be freed. */
uint64_t readers_oldest_epoch(void);
/* After the epoch is closed: sleeps until no reader has borrowed this. */
void readers_wait_for(uint64_t name);
/* In the child of a fork, where the readers' threads are gone. */
void readers_reset(void);
