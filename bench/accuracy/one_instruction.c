/* Runs exactly one instruction of an interrupted thread, without ptrace.
 *
 * ARM64 has no way to trap after one instruction from user space. The instruction is therefore
 * copied to a "slot", a small piece of executable memory in which a breakpoint follows it, and runs
 * there. Instructions that depend on their own address, such as branches, are emulated instead.
 * x86-64 has a trap flag, and needs slots only for system calls, where the flag traps too late, and
 * for repeated string instructions, where it traps too often. */
#include "one_instruction.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SLOT_COUNT = 1 << 19, SLOT_SIZE = 8, BUCKET_BITS = 20 };

/* A slot is never rewritten, so an emulator has to translate it only once. Identical instructions
 * share a slot, except that each system call site has its own. That is because a new thread returns
 * from the system call in the slot, possibly after its parent has moved on. */
static uint8_t (*slots)[SLOT_SIZE];
static struct origin {
    uint64_t key;
    uintptr_t address; /* where it was last copied from */
    uint32_t length;
} origins[SLOT_COUNT];
static uint32_t buckets[1 << BUCKET_BITS];
static uint32_t slot_count = 1;

static void run_in_slot(ucontext_t *context, uint32_t length, bool is_system_call)
{
#ifdef __aarch64__
    static const uint8_t breakpoint[] = {0x00, 0x00, 0x20, 0xd4};
#else
    static const uint8_t breakpoint[] = {0xcc};
#endif
    uintptr_t pc = (uintptr_t)CONTEXT_PC(context);
    uint64_t key = is_system_call ? (uint64_t)pc << 16 | UINT64_C(1) << 63 : 0;
    if (!is_system_call)
        memcpy(&key, (const void *)pc, length);
    uint64_t bucket = key * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
    while (buckets[bucket] && origins[buckets[bucket]].key != key)
        bucket = (bucket + 1) % (1 << BUCKET_BITS);
    if (!slots)
        slots = mmap(NULL, (size_t)SLOT_COUNT * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED || slot_count == SLOT_COUNT)
        abort();
    if (!buckets[bucket]) {
        char *slot = (char *)slots[buckets[bucket] = slot_count++];
        memcpy(slot, (const void *)pc, length);
        memcpy(slot + length, breakpoint, sizeof breakpoint);
        __builtin___clear_cache(slot, slot + SLOT_SIZE);
    }
    origins[buckets[bucket]] = (struct origin){key, pc, length};
    set_pc(context, (uintptr_t)slots[buckets[bucket]]);
}

static void leave_slot(ucontext_t *context)
{
    uintptr_t offset = (uintptr_t)CONTEXT_PC(context) - (uintptr_t)slots;
    if (!slots || offset >= (uintptr_t)SLOT_COUNT * SLOT_SIZE)
        return;
    const struct origin *origin = &origins[offset / SLOT_SIZE];
    set_pc(context, origin->address + (offset % SLOT_SIZE ? origin->length : 0));
}

#ifdef __aarch64__

enum { LENGTH = 4, ZERO = 31, LINK = 30 };

static uint32_t word_at(const ucontext_t *context)
{
    return *(const uint32_t *)CONTEXT_PC(context);
}

static uint64_t get(const ucontext_t *context, uint32_t field)
{
    return field % 32 == ZERO ? 0 : context->uc_mcontext.regs[field % 32];
}

static void set(ucontext_t *context, uint32_t field, uint64_t value)
{
    if (field % 32 != ZERO)
        context->uc_mcontext.regs[field % 32] = value;
}

static uint64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (uint64_t)((int32_t)(word << (32 - lowest - width)) >> (32 - width));
}

static bool condition_holds(uint32_t condition, uint64_t flags)
{
    bool negative = flags >> 31 & 1;
    bool zero = flags >> 30 & 1;
    bool carry = flags >> 29 & 1;
    bool overflow = flags >> 28 & 1;
    const bool tests[] = {zero,
                          carry,
                          negative,
                          overflow,
                          carry && !zero,
                          negative == overflow,
                          !zero && negative == overflow};
    return condition >= 14 || tests[condition / 2] != condition % 2;
}

/* Emulates a branch. Returns false if the instruction is not a branch. */
static bool emulate_branch(ucontext_t *context, uint32_t word)
{
    uint64_t pc = CONTEXT_PC(context);
    uint64_t distance = signed_field(word, 5, 19);
    uint64_t tested = get(context, word);
    bool if_set = word >> 24 & 1;
    bool is_taken = true;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        distance = signed_field(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000) {
        is_taken = condition_holds(word % 16, context->uc_mcontext.pstate);
    } else if ((word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
        is_taken = ((word >> 31 ? tested : (uint32_t)tested) != 0) == if_set;
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        is_taken = (tested >> ((word >> 19 & 31) | (word >> 26 & 32)) & 1) == if_set;
        distance = signed_field(word, 5, 14);
    } else if ((word & 0xfe000000) == 0xd6000000) { /* through a register; retaa names none */
        uint32_t field = (word & 0xfffffbff) == 0xd65f0bff ? LINK : word >> 5;
        distance = (strip_signature(get(context, field)) - pc) / LENGTH;
    } else {
        return false;
    }
    if (follows_call(pc + LENGTH))
        set(context, LINK, pc + LENGTH);
    set_pc(context, pc + (is_taken ? distance : 1) * LENGTH);
    return true;
}

static void set_vector(ucontext_t *context, uint32_t field, const void *bytes, size_t size)
{
    /* The kernel restores the low 128 bits from this record, even if there is also one for SVE. */
    struct fpsimd_context *vectors = (void *)context->uc_mcontext.__reserved;
    vectors->vregs[field % 32] = 0;
    memcpy(&vectors->vregs[field % 32], bytes, size);
    /* QEMU restores them from the SVE record instead. */
    for (struct _aarch64_ctx *record = &vectors->head; record->magic;
         record = (void *)((char *)record + record->size)) {
        size_t length = ((struct sve_context *)record)->vl;
        char *vector = (char *)record + sizeof(struct sve_context) + field % 32 * length;
        if (record->magic == SVE_MAGIC && record->size > sizeof(struct sve_context))
            memcpy(memset(vector, 0, length), bytes, size);
    }
}

static void load_literal(ucontext_t *context, uint32_t word)
{
    const void *literal = (const void *)(CONTEXT_PC(context) + signed_field(word, 5, 19) * LENGTH);
    uint32_t form = word >> 30;
    if (word >> 26 & 1)
        set_vector(context, word, literal, (size_t)4 << form);
    else if (form < 3) /* the last is a prefetch */
        set(context, word,
            form == 0   ? *(const uint32_t *)literal
            : form == 1 ? *(const uint64_t *)literal
                        : (uint64_t) * (const int32_t *)literal);
}

/* Any trap makes a store-exclusive fail, so a stepped retry loop would never end. The store is
 * therefore emulated by a compare-and-swap against the value that the load-exclusive read. */
static void run_exclusive(ucontext_t *context, uint32_t word)
{
    static uint64_t loaded;
    void *address =
        (void *)((word >> 5 & 31) == ZERO ? CONTEXT_SP(context) : get(context, word >> 5));
    uint64_t value = get(context, word);
    uint32_t size = word >> 30;
    if (word >> 22 & 1) {
        loaded = 0;
        memcpy(&loaded, address, (size_t)1 << size);
        __sync_synchronize();
        return set(context, word, loaded);
    }
#define SWAP(type) __sync_bool_compare_and_swap((type *)address, (type)loaded, (type)value)
    bool has_swapped = size == 3   ? SWAP(uint64_t)
                       : size == 2 ? SWAP(uint32_t)
                       : size == 1 ? SWAP(uint16_t)
                                   : SWAP(uint8_t);
    set(context, word >> 16, !has_swapped);
}

bool instruction_is_system_call(const ucontext_t *context, struct system_call *call)
{
    *call = (struct system_call){(long)get(context, 8),
                                 {get(context, 0), get(context, 1), get(context, 2)}};
    return word_at(context) == 0xd4000001;
}

void instruction_skip_system_call(ucontext_t *context, long result)
{
    set(context, 0, (uint64_t)result);
    CONTEXT_PC(context) += LENGTH;
}

bool instruction_run(ucontext_t *context)
{
    struct system_call call;
    uint32_t word = word_at(context);
    uint64_t pc = CONTEXT_PC(context);
    uint64_t offset = signed_field(word, 5, 19) * 4 + (word >> 29 & 3);
    if (emulate_branch(context, word))
        return true;
    if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        set(context, word, word >> 31 ? ((pc >> 12) + offset) << 12 : pc + offset);
    } else if ((word & 0x3b000000) == 0x18000000) {
        load_literal(context, word);
    } else if ((word & 0x3fa00000) == 0x08000000) {
        run_exclusive(context, word);
    } else {
        run_in_slot(context, LENGTH, instruction_is_system_call(context, &call));
        return false;
    }
    CONTEXT_PC(context) += LENGTH;
    return true;
}

void instruction_put_back(ucontext_t *context)
{
    leave_slot(context);
}

#else

enum { TRAP_FLAG = 0x100, SYSTEM_CALL_LENGTH = 2 };

bool instruction_is_system_call(const ucontext_t *context, struct system_call *call)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    const uint8_t *bytes = (const uint8_t *)CONTEXT_PC(context);
    *call = (struct system_call){(long)registers[REG_RAX],
                                 {(uintptr_t)registers[REG_RDI], (uintptr_t)registers[REG_RSI],
                                  (uintptr_t)registers[REG_RDX]}};
    return bytes[0] == 0x0f && bytes[1] == 0x05;
}

void instruction_skip_system_call(ucontext_t *context, long result)
{
    context->uc_mcontext.gregs[REG_RAX] = result;
    CONTEXT_PC(context) += SYSTEM_CALL_LENGTH;
}

/* Returns the length of a repeated string instruction, or 0 for any other. With the trap flag, such
 * an instruction would trap after every repetition. */
static uint32_t length_if_repeated(const uint8_t *bytes)
{
    if (bytes[0] != 0xf3)
        return 0;
    uint32_t length = bytes[1] == 0x48 ? 3 : 2;
    return bytes[length - 1] >= 0xa4 && bytes[length - 1] <= 0xaf ? length : 0;
}

bool instruction_run(ucontext_t *context)
{
    struct system_call call;
    uint32_t repeated = length_if_repeated((const uint8_t *)CONTEXT_PC(context));
    if (instruction_is_system_call(context, &call))
        run_in_slot(context, SYSTEM_CALL_LENGTH, true);
    else if (repeated)
        run_in_slot(context, repeated, false);
    else
        context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    return false;
}

void instruction_put_back(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)TRAP_FLAG;
    leave_slot(context);
}

#endif
