/* Finds the IL offset, and the inlined methods, at an offset in a method's native code.
 *
 * The runtime keeps this in a private, compressed form, which src/coreclr/vm/debuginfostore.cpp in
 * dotnet/runtime defines. The bounds map native offsets to the method's own IL. The rich part,
 * which only DOTNET_RichDebugInfo=1 adds, has the tree of inlined methods and maps native offsets
 * to the IL of each. A part is used only if it is consistent and ends exactly where it should. */
#pragma once

#include "base/peek.h"

#define IL_UNKNOWN UINT32_MAX

enum { DEEPEST_INLINING = 32 };

/* How the form differs between versions. */
struct debug_format {
    bool has_flag_byte;        /* which announces the patchpoints and the rich part */
    bool has_long_header;      /* which does that instead */
    bool has_call_offsets;     /* the tree's can be trusted */
    uint8_t packed_flag_bits;  /* of a bound, or 0 if bounds are not bit-packed */
    uint8_t patchpoint_size;   /* without the array of locals */
    uint8_t patchpoint_locals; /* the offset of that array's length */
};

/* Both return false for a version that is not known. */
bool debug_format_of_jit(unsigned runtime_version, bool is_arm64, struct debug_format *format);
bool debug_format_of_image(unsigned ready_to_run_version, struct debug_format *format);

struct il_position {
    uint64_t function; /* a FunctionID */
    uint32_t offset;   /* or IL_UNKNOWN */
};

/* The compiled method, and then each method that is inlined into the one before it. */
struct il_stack {
    uint32_t depth;
    struct il_position frames[DEEPEST_INLINING];
};

/* `stack` must start with the method alone, at IL_UNKNOWN. This adds what the data at `address`
 * says, and returns whether that has the rich part. */
bool debug_info_find(peek_function *peek, uint64_t address, const struct debug_format *format,
                     uint32_t native_offset, struct il_stack *stack);
