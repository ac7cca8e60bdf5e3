/* Epoch-based reclamation: tracks who is reading the registry, so that writers know when a removed
 * record can be freed.
 *
 * The epoch is a global counter. A reader claims a slot by storing the current epoch in it, and
 * clears the slot when it is done. A writer unlinks a record, notes the epoch with it, and advances
 * the counter, which closes that epoch. A reader that enters later cannot find the record. So the
 * record can be freed once no slot holds its epoch or an older one. Nobody waits for that: a later
 * writer frees it.
 *
 * A table's memory is only borrowed, and its owner may free it as soon as jitunwind_unregister
 * returns. So a reader also publishes a name for the one borrowed object that it is using, like a
 * hazard pointer, and a writer waits for only those readers.
 *
 * tests/model/ checks both protocols. A comment with "Model:" gives a barrier's name there. */
#pragma once

#include <stdint.h>

enum { READER_SLOTS = 1024 };

/* Starts a read of the registry. Returns a slot, or -1 if all are taken. */
int readers_enter(void);
void readers_leave(int slot);
/* Announces that the reader uses some borrowed memory, until it leaves or borrows something else.
 * The reader must then look the object up again, and may use it only if it is still registered. */
void readers_borrow(int slot, uint64_t name);

/* Advances the epoch, after a writer has unlinked something. Returns the epoch that has ended. */
uint64_t readers_close_epoch(void);
/* Returns the oldest epoch that a reader holds. Whatever was retired in an older epoch can be
 * freed. */
uint64_t readers_oldest_epoch(void);
/* Sleeps until no reader has borrowed the named object. Call readers_close_epoch first. */
void readers_wait_for(uint64_t name);
/* Clears all slots. Called in the child of a fork, where the readers' threads are gone. */
void readers_reset(void);
