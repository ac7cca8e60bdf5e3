#include "agent/samplers/wall/leaf.h"

#include "base/clock.h"
#include "base/peek.h"

#include <link.h>
#include <string.h>

#define OPCODE_MASK 0xfc000000
#define B 0x14000000
#define BL 0x94000000
#define BTI_C 0xd503245f
#define ADRP_MASK 0x9f00001f
#define ADRP_X16 0x90000010
#define LDR_MASK 0xffc003ff
#define LDR_X17_X16 0xf9400211

enum {
    INSTRUCTION = 4,
    PAGE = 4096,
    MOST_HOPS = 3,
    LONGEST_LEAF = 256,
    LONGEST_CALLER = 4096,
    REST_FACTOR = 100
};
enum { LEAF, CALLER, CALLERS_CALLER, OUTERMOST, FRAMES };
enum fit { FIT_NONE, FIT_INDIRECT, FIT_DIRECT };

struct trial {
    const struct jitunwind_walk_options *given; /* for its way of reading memory */
    unsigned count;
    struct jitunwind_frame frames[FRAMES];
};

/* Reads directly within an object that the loader's lock keeps mapped, or else through the kernel.
 */
static bool read_code(const struct dl_phdr_info *scanned, uint64_t address, void *buffer,
                      size_t size)
{
    if (!scanned)
        return peek_process(address, buffer, size);
    for (const Elf64_Phdr *header = scanned->dlpi_phdr;
         header < scanned->dlpi_phdr + scanned->dlpi_phnum; header++) {
        uint64_t offset = address - scanned->dlpi_addr - header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & PF_R && offset < header->p_memsz &&
            size <= header->p_memsz - offset) {
            memcpy(buffer, (const void *)(uintptr_t)address, size);
            return true;
        }
    }
    return false;
}

static uint64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (uint64_t)((int64_t)((uint64_t)word << (64 - lowest - width)) >> (64 - width));
}

static uint64_t branch_target(uint64_t address, uint32_t word)
{
    return address + signed_field(word, 0, 26) * INSTRUCTION;
}

/* Follows a call through PLT entries, and through functions that only jump to another. */
static uint64_t follow(const struct dl_phdr_info *scanned, uint64_t target)
{
    uint32_t words[3];
    for (int hop = 0; hop < MOST_HOPS && read_code(scanned, target, words, sizeof words); hop++) {
        const uint32_t *code = words + (words[0] == BTI_C);
        uint64_t address = target + (uint64_t)(code - words) * INSTRUCTION;
        if ((code[0] & OPCODE_MASK) == B) {
            target = branch_target(address, code[0]);
            continue;
        }
        uint64_t pages = signed_field(code[0], 5, 19) << 2 | (code[0] >> 29 & 3);
        uint64_t slot =
            address - address % PAGE + pages * PAGE + (code[1] >> 10 & 0xfff) * sizeof target;
        if ((code[0] & ADRP_MASK) != ADRP_X16 || (code[1] & LDR_MASK) != LDR_X17_X16 ||
            !read_code(scanned, slot, &target, sizeof target))
            break;
    }
    return target;
}

static void scan_code(struct leaf_search *search, const struct dl_phdr_info *scanned,
                      const uint32_t *code, size_t count)
{
    for (const uint32_t *word = code; word < code + count; word++) {
        if ((*word & OPCODE_MASK) != BL)
            continue;
        uint64_t target = follow(scanned, branch_target((uintptr_t)word, *word));
        if (target < search->lowest || target > search->highest)
            continue;
        if (target > search->lowest)
            search->returns.count = 0;
        search->lowest = target;
        vector_add(&search->returns, (uintptr_t)(word + 1));
    }
}

static int scan_object(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct leaf_search *search = argument;
    (void)size;
    if (search->is_local && !read_code(info, search->highest, &(uint32_t){0}, INSTRUCTION))
        return 0;
    for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        if (header->p_type == PT_LOAD && (header->p_flags & (PF_R | PF_X)) == (PF_R | PF_X))
            scan_code(search, info, (const uint32_t *)(info->dlpi_addr + header->p_vaddr),
                      header->p_filesz / INSTRUCTION);
    }
    return 0;
}

static int count_object(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info;
    (void)size;
    ++*(uint64_t *)count;
    return 0;
}

/* Returns the return addresses of the calls of a leaf. A scan holds the loader's lock for some
 * milliseconds. So its result is kept until the libraries change, and a scan of all of them is
 * followed by a pause. */
static const struct addresses *returns_to(struct leaf_cache *cache, uint64_t pc, uint64_t function,
                                          bool is_local)
{
    uint64_t key[] = {function ? function : pc, 0};
    if (!is_local)
        dl_iterate_phdr(count_object, &key[1]);
    if (cache->known.count == MOST_LEAVES)
        intern_free(&cache->known);
    uint32_t count = cache->known.count;
    cache->known.is_closed = !is_local && now(CLOCK_MONOTONIC) < cache->rest_until;
    int32_t number = intern(&cache->known, key, sizeof key);
    if (number == INTERN_FAILED)
        return NULL;
    struct leaf_search *search = &cache->searches[number];
    if (cache->known.count > count) {
        int64_t start = now(CLOCK_MONOTONIC);
        vector_free(&search->returns);
        *search = (struct leaf_search){
            function ? function : pc - LONGEST_LEAF, function ? function : pc, is_local, {0}};
        dl_iterate_phdr(scan_object, search);
        if (!is_local)
            cache->rest_until = start + REST_FACTOR * (now(CLOCK_MONOTONIC) - start);
    }
    return &search->returns;
}

static int keep_frame(void *argument, const struct jitunwind_frame *frame)
{
    struct trial *trial = argument;
    trial->frames[trial->count++] = *frame;
    return trial->count == FRAMES;
}

/* A walk passes one argument to both of its callbacks. */
static int read_as_given(void *trial, uint64_t address, uint64_t *value)
{
    const struct jitunwind_walk_options *given = ((struct trial *)trial)->given;
    return given->read(given->argument, address, value);
}

static void try_walk(struct jitunwind_walk_options options,
                     const struct jitunwind_registers *registers, struct trial *trial)
{
    const struct jitunwind_walk_options given = options;
    trial->given = &given;
    options.read = read_as_given;
    options.registers = registers;
    options.on_frame = keep_frame;
    options.argument = trial;
    jitunwind_walk(&options);
    trial->given = NULL;
}

/* A frame pointer would carry a walk past a caller whose frame has the wrong size. So the walk is
 * tried again with only the stack pointer. */
static bool goes_on_by_sp(struct jitunwind_walk_options options, const struct trial *trial)
{
    struct jitunwind_registers registers = {
        trial->frames[CALLERS_CALLER].pc, UINT64_C(1) << JITUNWIND_ARM64_SP, {0}};
    struct trial again = {.count = CALLERS_CALLER};
    registers.value[JITUNWIND_ARM64_SP] = trial->frames[CALLERS_CALLER].sp;
    options.flags |= JITUNWIND_WALK_FROM_RETURN;
    try_walk(options, &registers, &again);
    return trial->count == FRAMES && again.count == FRAMES &&
           again.frames[OUTERMOST].pc == trial->frames[OUTERMOST].pc &&
           again.frames[OUTERMOST].sp == trial->frames[OUTERMOST].sp;
}

/* The caller's frame must hold a return address, after a call that leads to that caller. */
static enum fit fit_of(const struct jitunwind_walk_options *options, uint64_t address,
                       uint64_t *caller)
{
    struct jitunwind_registers registers = *options->registers;
    struct trial trial = {0};
    uint32_t call;
    registers.known |= UINT64_C(1) << JITUNWIND_ARM64_LR;
    registers.value[JITUNWIND_ARM64_LR] = address;
    try_walk(*options, &registers, &trial);
    uint64_t call_address = trial.frames[CALLERS_CALLER].pc - INSTRUCTION;
    if (trial.count <= CALLERS_CALLER || !peek_process(call_address, &call, sizeof call))
        return FIT_NONE;
    uint64_t function = trial.frames[CALLER].function;
    if ((call & OPCODE_MASK) != BL) {
        *caller = function ? function : address;
        return goes_on_by_sp(*options, &trial) ? FIT_INDIRECT : FIT_NONE;
    }
    *caller = follow(NULL, branch_target(call_address, call));
    return (function ? *caller == function : address - *caller < LONGEST_CALLER) ? FIT_DIRECT
                                                                                 : FIT_NONE;
}

static enum fit best_fit(const struct jitunwind_walk_options *options,
                         const struct addresses *returns, uint64_t *address)
{
    enum fit best = FIT_NONE;
    uint64_t best_caller = 0;
    bool is_ambiguous = false;
    for (size_t i = 0; returns && i < returns->count; i++) {
        uint64_t candidate = returns->items[i];
        uint64_t caller = 0;
        enum fit fit = fit_of(options, candidate, &caller);
        if (fit > best) {
            best = fit;
            best_caller = caller;
            is_ambiguous = false;
            *address = candidate;
        } else if (fit == best && caller != best_caller) {
            is_ambiguous = true;
        }
    }
    return is_ambiguous ? FIT_NONE : best;
}

/* A direct call proves its caller, so that other candidates then need no trial, and other libraries
 * no scan. Many threads wait in the same place, so the last such answer for it is tried first. */
bool leaf_guess_return(struct leaf_cache *cache, const struct jitunwind_walk_options *options,
                       uint64_t *address)
{
    uint64_t pc = options->registers->pc;
    struct leaf_answer *last = &cache->answers[pc / INSTRUCTION % MOST_LEAVES];
    uint64_t function = 0;
    *address = last->address;
    if (last->pc == pc && fit_of(options, last->address, &function) == FIT_DIRECT)
        return true;
    function = 0;
    jitunwind_find_function((const void *)(uintptr_t)pc, &function);
    enum fit fit = best_fit(options, returns_to(cache, pc, function, true), address);
    if (fit != FIT_DIRECT)
        fit = best_fit(options, returns_to(cache, pc, function, false), address);
    if (fit == FIT_DIRECT)
        *last = (struct leaf_answer){pc, *address};
    return fit != FIT_NONE;
}

void leaf_cache_free(struct leaf_cache *cache)
{
    intern_free(&cache->known);
    for (size_t i = 0; i < MOST_LEAVES; i++)
        vector_free(&cache->searches[i].returns);
}
