#include "agent/runtimes/clr/source/debug_info.h"

#include "agent/runtimes/clr/addresses.h"
#include "base/span.h"

#include <limits.h>
#include <stdlib.h>

/* The IL offsets that mark code with no mapping, a prolog and an epilog are -1, -2 and -3. */
#define IL_PROLOG (UINT32_MAX - 1)
#define IL_EPILOG (UINT32_MAX - 2)
/* On .NET 10, this size of the bounds announces that a profiler has rewritten the IL. */
#define INSTRUMENTED UINT32_MAX

enum { HAS_PATCHPOINTS = 1, HAS_RICH_PART = 2 };
enum { NIBBLE_BITS = 4, NIBBLE_MORE = 8, NIBBLE_VALUE_BITS = 3, LONGEST_NUMBER = 11 };
enum { LONGEST_HEADER = 48, FIRST_READ = 1024, LARGEST_PART = 1 << 20 };
enum { WIDEST_BOUND = 56, SMALLEST_NODE = 9 }; /* in bits, and in bytes */

/* The sizes in the long header, which are also the order of the parts. */
enum part { BOUNDS, VARIABLES, UNINSTRUMENTED_BOUNDS, PATCHPOINTS, RICH, ASYNC, PARTS };

bool debug_format_of_jit(unsigned runtime_version, bool is_arm64, struct debug_format *format)
{
    enum { FIRST = 6 };
    static const struct debug_format formats[] = {
        {.has_flag_byte = true, .patchpoint_size = 24, .patchpoint_locals = 4},
        {.has_flag_byte = true, .patchpoint_size = 32, .patchpoint_locals = 8},
        {.has_flag_byte = true,
         .has_call_offsets = true,
         .patchpoint_size = 32,
         .patchpoint_locals = 8},
        {.has_flag_byte = true,
         .has_call_offsets = true,
         .patchpoint_size = 32,
         .patchpoint_locals = 8},
        {.has_flag_byte = true,
         .packed_flag_bits = 2,
         .patchpoint_size = 40,
         .patchpoint_locals = 16},
        {.has_long_header = true, .packed_flag_bits = 3},
    };
    if (runtime_version - FIRST >= sizeof formats / sizeof *formats)
        return false;
    *format = formats[runtime_version - FIRST];
    if (runtime_version == FIRST && is_arm64) /* which had no on-stack replacement yet */
        format->has_flag_byte = false;
    return true;
}

bool debug_format_of_image(unsigned ready_to_run_version, struct debug_format *format)
{
    enum { OF_NET_6 = 5, OF_NET_10 = 16, OF_NET_11 = 26 };
    *format = (struct debug_format){0};
    if (ready_to_run_version == OF_NET_10)
        format->packed_flag_bits = 2;
    else if (ready_to_run_version > OF_NET_10)
        *format = (struct debug_format){.has_long_header = true, .packed_flag_bits = 3};
    return ready_to_run_version >= OF_NET_6 && ready_to_run_version <= OF_NET_11;
}

/* A stream of 4-bit values, the low one of each byte first. */
struct nibbles {
    struct span bytes;
    size_t taken;
    bool failed;
};

/* Returns at least the next 15 nibbles, with zeros past the end. */
static uint64_t look_ahead(const struct nibbles *in)
{
    uint64_t word = 0;
    struct span rest = span_from(in->bytes, in->taken / 2);
    if (rest.size >= sizeof word)
        memcpy(&word, rest.bytes, sizeof word);
    else
        word = span_number(rest, 0, rest.size);
    return word >> (in->taken % 2 * NIBBLE_BITS);
}

static void advance(struct nibbles *in, size_t count)
{
    in->taken += count;
    in->failed |= in->taken > 2 * in->bytes.size;
}

/* Each nibble gives three bits, the most significant first, and says whether more follow. */
static uint32_t take_unsigned(struct nibbles *in)
{
    uint64_t word = look_ahead(in);
    uint64_t value = word % NIBBLE_MORE;
    size_t count = 1;
    for (; word & NIBBLE_MORE; count++) {
        word >>= NIBBLE_BITS;
        value = value << NIBBLE_VALUE_BITS | word % NIBBLE_MORE;
    }
    advance(in, count);
    in->failed |= count > LONGEST_NUMBER || value > UINT32_MAX;
    return (uint32_t)value;
}

/* Bit 0 is the sign, and the rest is the magnitude. The result is for a sum that wraps. */
static uint32_t take_signed(struct nibbles *in)
{
    uint32_t value = take_unsigned(in);
    return value & 1 ? -(value >> 1) : value >> 1;
}

static uint64_t take_pointer(struct nibbles *in)
{
    enum { HALF_BITS = 32 };
    uint64_t low = (uint32_t)look_ahead(in);
    advance(in, HALF_BITS / NIBBLE_BITS);
    uint64_t high = (uint32_t)look_ahead(in);
    advance(in, HALF_BITS / NIBBLE_BITS);
    return high << HALF_BITS | low;
}

static size_t bytes_taken(const struct nibbles *in)
{
    return (in->taken + 1) / 2;
}

static bool is_finished(const struct nibbles *in)
{
    return !in->failed && bytes_taken(in) == in->bytes.size;
}

/* Each peek is a system call, so the start of the data is copied once. That is mostly all of it. */
struct memory {
    peek_function *peek;
    uint64_t start;
    struct span copy;
};

static bool read_memory(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct span part = span_part(memory->copy, address - memory->start, size);
    if (part.size == 0)
        return memory->peek(address, buffer, size);
    memcpy(buffer, part.bytes, size);
    return true;
}

static size_t rest_of_page(uint64_t address)
{
    return SMALLEST_PAGE - address % SMALLEST_PAGE;
}

struct stored_part {
    uint64_t address;
    uint32_t size;
};

/* Moves past the flag byte and the parts that it announces. */
static bool skip_flagged(const struct memory *memory, uint64_t *address,
                         const struct debug_format *format, struct stored_part *rich)
{
    uint8_t flags;
    uint32_t locals;
    if (!read_memory(memory, (*address)++, &flags, sizeof flags) ||
        flags > (HAS_PATCHPOINTS | HAS_RICH_PART))
        return false;
    if (flags & HAS_PATCHPOINTS) {
        if (!read_memory(memory, *address + format->patchpoint_locals, &locals, sizeof locals) ||
            locals > UINT16_MAX)
            return false;
        *address += format->patchpoint_size + locals * sizeof(uint32_t);
    }
    if (flags & HAS_RICH_PART) {
        if (!read_memory(memory, *address, &rich->size, sizeof rich->size))
            return false;
        rich->address = *address + sizeof rich->size;
        *address = rich->address + rich->size;
    }
    return true;
}

/* Fails for IL that a profiler has rewritten, since the PDB does not describe that. */
static bool find_parts(const struct memory *memory, uint64_t address,
                       const struct debug_format *format, struct stored_part parts[PARTS])
{
    uint8_t header[LONGEST_HEADER];
    if (format->has_flag_byte && !skip_flagged(memory, &address, format, &parts[RICH]))
        return false;
    /* The header's length is not known yet, and the next page may be unmapped. */
    struct nibbles in = {.bytes = {header, sizeof header}};
    if (!read_memory(memory, address, header, in.bytes.size)) {
        in.bytes.size = rest_of_page(address);
        if (in.bytes.size > sizeof header || !read_memory(memory, address, header, in.bytes.size))
            return false;
    }
    parts[BOUNDS].size = take_unsigned(&in);
    size_t count = format->has_long_header && parts[BOUNDS].size == 0 ? PARTS : VARIABLES + 1;
    for (size_t i = count == PARTS ? BOUNDS : VARIABLES; i < count; i++)
        parts[i].size = take_unsigned(&in);
    address += bytes_taken(&in);
    for (size_t i = 0; i < count; i++) {
        parts[i].address = address;
        address += parts[i].size;
    }
    return !in.failed && parts[BOUNDS].size != INSTRUMENTED &&
           parts[UNINSTRUMENTED_BOUNDS].size == 0;
}

/* The caller frees the bytes. They are empty if the part is, or cannot be read. */
static struct nibbles copy_part(const struct memory *memory, struct stored_part part)
{
    uint8_t *bytes = part.size > 0 && part.size <= LARGEST_PART ? malloc(part.size) : NULL;
    bool is_read = bytes && read_memory(memory, part.address, bytes, part.size);
    return (struct nibbles){.bytes = {bytes, is_read ? part.size : 0}};
}

/* Code from native_offset up to the next mapping comes from this place in the IL. */
struct il_mapping {
    uint32_t native_offset;
    uint32_t il_offset;
    uint32_t node;
};

static bool is_in_il(uint32_t il_offset)
{
    return il_offset < IL_EPILOG;
}

/* The last bound up to the wanted offset wins. But a return statement that has no code of its own
 * has a bound where its epilog starts, and that one says more. */
static void consider_bound(struct il_mapping bound, uint32_t wanted, struct il_mapping *found)
{
    bool says_less = bound.native_offset == found->native_offset && !is_in_il(bound.il_offset) &&
                     is_in_il(found->il_offset);
    if (bound.native_offset <= wanted && !says_less)
        *found = bound;
}

static bool search_plain_bounds(struct nibbles *in, uint32_t wanted, struct il_mapping *found)
{
    struct il_mapping bound = {0};
    for (uint32_t count = take_unsigned(in); count > 0 && !in->failed; count--) {
        bound.native_offset += take_unsigned(in);
        bound.il_offset = take_unsigned(in) + IL_EPILOG;
        take_unsigned(in); /* flags */
        consider_bound(bound, wanted, found);
    }
    return is_finished(in);
}

/* From its low bit up, a packed bound has flags, the native delta and the IL offset. */
static bool search_packed_bounds(struct nibbles *in, unsigned flag_bits, uint32_t wanted,
                                 struct il_mapping *found)
{
    uint64_t count = take_unsigned(in);
    uint64_t native_bits = (uint64_t)take_unsigned(in) + 1;
    uint64_t il_bits = (uint64_t)take_unsigned(in) + 1;
    uint64_t width = flag_bits + native_bits + il_bits;
    struct span packed = span_from(in->bytes, bytes_taken(in));
    struct il_mapping bound = {0};
    if (in->failed || width > WIDEST_BOUND ||
        (count * width + CHAR_BIT - 1) / CHAR_BIT != packed.size)
        return false;
    for (uint64_t bit = 0; bit < count * width; bit += width) {
        struct span rest = span_from(packed, bit / CHAR_BIT);
        uint64_t bits = span_number(rest, 0, rest.size < sizeof bits ? rest.size : sizeof bits);
        bits >>= bit % CHAR_BIT + flag_bits;
        bound.native_offset += (uint32_t)(bits % (UINT64_C(1) << native_bits));
        bound.il_offset = (uint32_t)((bits >> native_bits) % (UINT64_C(1) << il_bits)) + IL_EPILOG;
        consider_bound(bound, wanted, found);
    }
    return true;
}

/* Node 0 is the compiled method, so a link of 0 means none. */
struct inline_node {
    uint64_t function;
    uint32_t call_offset; /* in its parent's IL */
    uint32_t child;
    uint32_t sibling;
    uint32_t parent;
    bool has_parent;
};

/* Returns false unless the links are those of a tree. */
static bool read_nodes(struct nibbles *in, struct inline_node *nodes, uint32_t count)
{
    struct inline_node node = {.call_offset = IL_PROLOG};
    for (uint32_t i = 0; i < count; i++) {
        node.function = take_pointer(in);
        node.call_offset += take_signed(in);
        node.child += take_signed(in);
        node.sibling += take_signed(in);
        nodes[i] = node;
    }
    for (uint32_t parent = 0; parent < count; parent++) {
        for (uint32_t child = nodes[parent].child; child; child = nodes[child].sibling) {
            if (child >= count || nodes[child].has_parent)
                return false;
            nodes[child].parent = parent;
            nodes[child].has_parent = true;
        }
    }
    return true;
}

static bool search_mappings(struct nibbles *in, uint32_t count, uint32_t wanted,
                            struct il_mapping *found)
{
    struct il_mapping mapping = {.il_offset = IL_PROLOG};
    for (; count > 0 && !in->failed; count--) {
        mapping.native_offset += take_unsigned(in);
        mapping.node += take_signed(in);
        mapping.il_offset += take_signed(in);
        take_unsigned(in); /* flags */
        if (mapping.native_offset <= wanted)
            *found = mapping;
    }
    return is_finished(in) && is_in_il(found->il_offset);
}

/* Follows the tree from a mapping's node to the root. The outermost frame keeps the offset that
 * the bounds gave it, unless the tree has a better one. */
static void add_inlined(const struct inline_node *nodes, struct il_mapping mapping,
                        const struct debug_format *format, struct il_stack *stack)
{
    struct il_stack found = *stack;
    for (uint32_t node = mapping.node; node; node = nodes[node].parent) {
        if (!nodes[node].has_parent || found.depth++ == DEEPEST_INLINING)
            return;
    }
    uint32_t offset = mapping.il_offset;
    for (uint32_t i = found.depth - 1, node = mapping.node; i > 0; i--, node = nodes[node].parent) {
        found.frames[i] = (struct il_position){nodes[node].function, offset};
        bool is_known = format->has_call_offsets && is_in_il(nodes[node].call_offset);
        offset = is_known ? nodes[node].call_offset : IL_UNKNOWN;
    }
    if (offset != IL_UNKNOWN)
        found.frames[0].offset = offset;
    *stack = found;
}

/* The rich mappings do not mark where an epilog or unmapped code starts, but the bounds do. */
static void search_rich(struct nibbles *in, const struct debug_format *format, uint32_t wanted,
                        struct il_mapping bound, struct il_stack *stack)
{
    uint32_t node_count = take_unsigned(in);
    uint32_t mapping_count = take_unsigned(in);
    struct il_mapping mapping = {.il_offset = IL_UNKNOWN};
    if (node_count == 0 || node_count > in->bytes.size / SMALLEST_NODE)
        return;
    struct inline_node *nodes = malloc(node_count * sizeof *nodes);
    if (nodes && read_nodes(in, nodes, node_count) &&
        nodes[0].function == stack->frames[0].function &&
        search_mappings(in, mapping_count, wanted, &mapping) && mapping.node < node_count &&
        (is_in_il(bound.il_offset) || mapping.native_offset > bound.native_offset)) {
        if (!is_in_il(bound.il_offset)) /* so a prolog has ended, though no bound says so */
            stack->frames[0].offset = IL_UNKNOWN;
        add_inlined(nodes, mapping, format, stack);
    }
    free(nodes);
}

bool debug_info_find(peek_function *peek, uint64_t address, const struct debug_format *format,
                     uint32_t native_offset, struct il_stack *stack)
{
    struct stored_part parts[PARTS] = {0};
    struct il_mapping bound = {.il_offset = IL_UNKNOWN};
    uint8_t copy[FIRST_READ];
    size_t size = rest_of_page(address) < sizeof copy ? rest_of_page(address) : sizeof copy;
    const struct memory memory = {peek, address, {copy, peek(address, copy, size) ? size : 0}};
    if (!find_parts(&memory, address, format, parts))
        return false;
    struct nibbles in = copy_part(&memory, parts[BOUNDS]);
    bool is_valid = format->packed_flag_bits
                        ? search_packed_bounds(&in, format->packed_flag_bits, native_offset, &bound)
                        : search_plain_bounds(&in, native_offset, &bound);
    free((void *)in.bytes.bytes);
    if (!is_valid)
        return false;
    /* As in the runtime's stack traces, a method's prolog counts as the start of its IL. */
    if (bound.il_offset == IL_PROLOG && bound.native_offset == 0)
        stack->frames[0].offset = 0;
    else if (is_in_il(bound.il_offset))
        stack->frames[0].offset = bound.il_offset;
    in = copy_part(&memory, parts[RICH]);
    search_rich(&in, format, native_offset, bound, stack);
    free((void *)in.bytes.bytes);
    return parts[RICH].size > 0;
}
