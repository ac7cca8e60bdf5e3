/* Decodes instructions: the common ones with our own quick decoders, and the rest with capstone. To
 * be safe in a signal handler, capstone allocates from the data area of the scratch stack that it
 * runs on. */
#pragma once

#include "analysis/patterns.h"

enum { DECODER_SIZE = 40 * 1024 }; /* the decoder's share of scratch_data(), from its start */

/* Installs capstone's allocator, when the library is loaded. */
void decoder_start(void);

/* Decodes the instruction at an address. It must run on a scratch stack. Returns false if the
 * address is unreadable, or the reader's budget is spent. Bytes that are not a valid instruction
 * give FLOW_STOP. */
bool decode(const struct arch *arch, struct reader *code, uint64_t address,
            struct instruction *instruction);

/* These are the two halves of decode. decode_quickly also returns false for an instruction that
 * only capstone knows. */
bool decode_quickly(const struct arch *arch, struct reader *code, uint64_t address,
                    struct instruction *instruction);
void decode_with_capstone(const struct arch *arch, const uint8_t *bytes, size_t size,
                          struct instruction *instruction);

/* Returns the kind of call that ends just before an address. */
enum call_kind decode_call_before(const struct arch *arch, struct reader *code, uint64_t address);
