/* capstone, made fit for a signal handler: it allocates from the scratch area that it runs on. */
#pragma once

#include "analysis/instruction.h"
#include "os/reader.h"

enum { DECODER_SIZE = 80 * 1024 }; /* it uses this much of scratch_data(), from the start */

/* At load. */
void decoder_start(void);

/* Returns false if there are no bytes there. Bytes that are no instruction give FLOW_STOP. */
bool decode(const struct arch *arch, struct reader *code, uint64_t address,
            struct instruction *instruction);
