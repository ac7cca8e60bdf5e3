/* Facts about addresses that hold on both architectures. */
#pragma once

enum {
    ADDRESS_BITS = 48, /* in a user-space address; on ARM64 a signature may use those above */
    SMALLEST_PAGE = 4096,
};
