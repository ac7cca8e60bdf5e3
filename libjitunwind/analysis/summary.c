/* The cheap confirmation of a caller's rule. It is a much smaller version of the search to an exit,
 * and handles only this machine's code. */
#include "analysis/summary.h"

#include "analysis/decoder.h"

enum { MAX_WAITING = 6, LOADED = 0x40, SKIPPED_PER_UNIT = 32 };

/* A symbolic value: base's first value + offset. With LOADED set in base, it is the word at that
 * address. A base of NO_REGISTER means an unknown value. */
struct place {
    uint8_t base;
    int32_t offset;
};

struct track {
    uint32_t distance; /* the offset from the function's start */
    struct place sp;
    struct place fp;
    struct place lr;
};

static const struct place unknown = {NO_REGISTER, 0};

static inline struct place *place_of(struct track *track, uint8_t number)
{
    if (number == HOST_SP)
        return &track->sp;
    if (number == HOST_FP)
        return &track->fp;
    return HOST_HAS_LR && number == HOST_LR ? &track->lr : NULL;
}

static void apply(struct track *track, struct effect effect)
{
    struct place *target = place_of(track, effect.target);
    if (!target || effect.kind == EFFECT_STORE)
        return;
    const struct place *source = place_of(track, effect.source);
    if (!source || source->base >= LOADED ||
        (effect.kind != EFFECT_ADD && effect.kind != EFFECT_LOAD) ||
        !offset_is_sane((int64_t)source->offset + effect.immediate))
        *target = unknown;
    else
        *target =
            (struct place){(uint8_t)(source->base | (effect.kind == EFFECT_LOAD ? LOADED : 0)),
                           source->offset + effect.immediate};
}

static void execute(struct track *track, const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply(track, instruction->effects[i]);
    if (instruction->clobbered & BIT(HOST_SP))
        track->sp = unknown;
    if (instruction->clobbered & BIT(HOST_FP))
        track->fp = unknown;
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT ||
        instruction->clobbered & BIT(ARM64_LR))
        track->lr = unknown;
    track->distance += instruction->length;
}

static int32_t slot_of(struct place place, struct frame_summary shown)
{
    return place.base == (shown.cfa_register | LOADED) ? place.offset - shown.cfa_offset : NO_SLOT;
}

static bool exit_fits(const struct track *track, struct frame_summary claim)
{
    struct frame_summary shown = {track->sp.base, track->sp.offset + (HOST_HAS_LR ? 0 : WORD_SIZE),
                                  -WORD_SIZE, 0};
    shown.fp_slot = slot_of(track->fp, shown);
    if (HOST_HAS_LR)
        shown.return_slot = slot_of(track->lr, shown);
    return track->sp.base < LOADED && shown.return_slot != NO_SLOT &&
           summary_fits(HOST_ARCH, claim, shown);
}

static uint32_t plain_bytes_at(const struct subject *subject, uint64_t address)
{
    const uint8_t *run;
    uint64_t size = reader_run(subject->code, address, &run);
    size = size < subject->end - address ? size : subject->end - address;
    uint32_t skipped = size ? (uint32_t)HOST_PATTERNS->skip_plain(run, size) : 0;
    budget_spend(subject->code->budget, skipped / SKIPPED_PER_UNIT);
    return skipped;
}

static NOINLINE bool follow_to_exit(const struct subject *subject, struct frame_summary claim,
                                    unsigned most)
{
    uint64_t size = subject->end - subject->start;
    struct track waiting[MAX_WAITING];
    struct track track = {
        (uint32_t)(subject->position.pc - subject->start), {HOST_SP, 0}, {HOST_FP, 0}, unknown};
    unsigned count = 0;
    bool has_seen_all = true;
    for (; most > 0; most--) {
        struct instruction instruction;
        if (HOST_PATTERNS->skip_plain && track.distance < size)
            track.distance += plain_bytes_at(subject, subject->start + track.distance);
        uint32_t here = track.distance;
        if (here >= size)
            instruction = (struct instruction){.flow = FLOW_STOP};
        else if (!decode_quickly(subject->arch, subject->code, subject->start + here, &instruction))
            return false;
        execute(&track, &instruction);
        uint32_t target = here + (uint32_t)instruction.displacement;
        bool goes_on = true;
        switch (instruction.flow) {
        case FLOW_RETURN:
            return exit_fits(&track, claim);
        /* A forward branch is followed first, since that skips code and leaves loops. */
        case FLOW_BRANCH:
            if (target <= here || target >= size || count == MAX_WAITING) {
                has_seen_all = false;
                break;
            }
            waiting[count++] = track;
            track.distance = target;
            break;
        case FLOW_JUMP:
        case FLOW_INDIRECT:
        case FLOW_SWITCH:
            goes_on = instruction.flow == FLOW_JUMP && target < size;
            if (!goes_on && exit_fits(&track, claim)) /* a tail call */
                return true;
            has_seen_all &= goes_on;
            track.distance = target;
            break;
        case FLOW_SYSCALL: /* may end the thread */
            return false;
        default:
            goes_on = instruction.flow != FLOW_STOP;
        }
        if (!goes_on && count == 0)
            return has_seen_all;
        if (!goes_on)
            track = waiting[--count];
    }
    return false;
}

bool summary_is_confirmed(const struct subject *subject, struct frame_summary claim, unsigned most)
{
    const uint8_t *run;
    struct frame_summary shown;
    uint64_t size =
        HOST_PATTERNS->read_usual_exit ? reader_run(subject->code, subject->position.pc, &run) : 0;
    uint64_t rest = subject->end - subject->position.pc;
    if (size > 0 && HOST_PATTERNS->read_usual_exit(run, size < rest ? size : rest, &shown))
        return summary_fits(HOST_ARCH, claim, shown);
    return follow_to_exit(subject, claim, most);
}
