/* The start of a MethodTable, which is what a ClassID and an object's first word point to. The
 * layout is private, so classes_check_task compares it with what the API says before it is used. */
#pragma once

#include <stdint.h>

/* These are indexes of words. */
enum {
    METHOD_TABLE_SIZES = 0,
    METHOD_TABLE_PARENT = 2,
    /* An EEClass, which points back to the MethodTable in one of its first words. Or, with a low
     * bit set, the MethodTable whose code and EEClass this instantiation shares. */
    METHOD_TABLE_CLASS = 5,
    METHOD_TABLE_WORDS = 6,
    EE_CLASS_WORDS = 4,
};

enum { SHARED_CLASS_BITS = 3, DEEPEST_TASK = 4 };

/* The size of an instance in bytes, which includes a header of one word before its address. */
static inline uint32_t method_table_base_size(uint64_t sizes)
{
    enum { FLAG_BITS = 32 };
    return (uint32_t)(sizes >> FLAG_BITS);
}
