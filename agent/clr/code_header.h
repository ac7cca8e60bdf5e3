/* The JIT's unwind data, which no event carries. It hangs off a private header before the code, so
 * everything read from there is checked against the event. */
#pragma once

#include "clr/event.h"
#include "util/peek.h"

#include <jitunwind.h>

/* Takes the method's body, then each funclet, with all but its name and cookie set. */
typedef bool part_taker(void *argument, struct jitunwind_method *part);

/* Returns false if the data is not as expected or a part is refused, perhaps after taking some. */
bool code_header_parts(enum jitunwind_format format, peek_function *peek,
                       const struct method_event *event, part_taker *take, void *argument);
