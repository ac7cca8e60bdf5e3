/* Keeps walks through unregistered code fast. Such code can change without notice, and to check
 * that it has not takes system calls. So a check that has passed is remembered under the frame's
 * shape (shapes.h), and is repeated only for a frame of a new shape. */
#pragma once

#include "walk/fast.h"
#include "walk/frame_pointer.h"

/* These two are for a cursor whose site has a fingerprint. */
bool unregistered_is_checked(struct cursor *cursor);
void unregistered_note_check(struct cursor *cursor);
/* If the site's rule goes through this record, lets unregistered_continue take it. */
void unregistered_note_step(const struct cursor *cursor, const struct frame_record *record);

/* Continues a fast walk that has stopped at a return address, through the steps that have been
 * noted and then through compact rules again. Its results are those of fast_from_return. */
int unregistered_continue(struct fast_walk *walk, struct stack_bounds bounds,
                          struct walk_state *state);

/* A region of unregistered code is futile once a long analysis there has found no rule, as in an
 * interpreter. Later analyses in it are kept short, and their results are noted too. */
bool unregistered_is_futile(uint64_t pc);
void unregistered_note_futile(uint64_t pc, bool has_found_rule);
/* For when the frame pointer turns out not to make up for a short analysis. */
void unregistered_forget_futile(uint64_t pc);
/* Returns whether an interrupted frame should get no analysis at all. That is so where the last few
 * analyses have failed and there is no frame pointer either, as in LuaJIT's traces. */
bool unregistered_gives_up(struct cursor *cursor);
