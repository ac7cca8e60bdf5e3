/* Decoding instructions: the common ones directly, and the rest with capstone. capstone is made fit
 * for a signal handler by allocating from the scratch area that it runs on. */
#pragma once

#include "analysis/patterns.h"

enum { DECODER_SIZE = 40 * 1024 }; /* it uses this much of scratch_data(), from the start */

/* At load. */
void decoder_start(void);

/* On a scratch stack. Returns false if there are no bytes there, or the reader's budget is spent.
 * Bytes that are no instruction give FLOW_STOP. */
bool decode(const struct arch *arch, struct reader *code, uint64_t address,
            struct instruction *instruction);

/* The two halves of decode. The first also returns false for an
 * instruction that only capstone knows. */
bool decode_quickly(const struct arch *arch, struct reader *code, uint64_t address,
                    struct instruction *instruction);
void decode_with_capstone(const struct arch *arch, const uint8_t *bytes, size_t size,
                          struct instruction *instruction);

/* The kind of call that ends just before an address. */
enum call_kind decode_call_before(const struct arch *arch, struct reader *code, uint64_t address);
