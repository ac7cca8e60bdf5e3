/* Detects a frame that is resuming at a catch block. To do that, an exception runtime overwrites
 * the registers that its own frame saved with the catching frame's, and then "returns" with a
 * computed stack pointer. In between, the frame's slots hold a mixture, so its CFI cannot be
 * trusted. */
#include "analysis/decoder.h"
#include "analysis/paths.h"

enum { BEFORE_HOOK = 6, TO_EXIT = 64 }; /* in instructions */

/* One call overwrites the saved registers, and a hook for debuggers may be called after it. This
 * returns the address after the hook's call, or the position itself if no call is ahead. */
static uint64_t skip_hook(const struct subject *subject)
{
    uint64_t address = subject->position.pc;
    struct instruction instruction = {.flow = FLOW_NEXT};
    for (int i = 0; i < BEFORE_HOOK && instruction.flow == FLOW_NEXT; i++) {
        if (!decode(subject->arch, subject->code, address, &instruction))
            break;
        address += instruction.length;
    }
    return instruction.flow == FLOW_CALL ? address : subject->position.pc;
}

struct search {
    const struct arch *arch;
    bool changes_stack;
};

static enum verdict visit(void *argument, const struct path *path,
                          const struct instruction *instruction)
{
    struct search *search = argument;
    if (instruction->flow != FLOW_RETURN && instruction->flow != FLOW_INDIRECT)
        return PATH_GOES_ON;
    struct value sp = path->machine.registers[search->arch->sp];
    search->changes_stack =
        path->machine.pops_arguments ||
        (!is_offset_from(sp, search->arch->sp) && !is_offset_from(sp, search->arch->fp));
    return SEARCH_ENDS;
}

bool analysis_is_resuming(const struct subject *subject)
{
    struct search search = {subject->arch, false};
    struct path path;
    path_start(subject->arch, skip_hook(subject), &path);
    paths_follow(subject, (struct limits){.instructions = TO_EXIT}, &path, visit, &search);
    return search.changes_stack;
}

bool analysis_will_call(const struct subject *subject)
{
    return skip_hook(subject) != subject->position.pc;
}
