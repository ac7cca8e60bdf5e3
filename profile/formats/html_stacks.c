#include "profile/formats/html_stacks.h"

#include "profile/formats/merge_sort.h"
#include "profile/queries/application.h"
#include "profile/symbols/source_names.h"

#include <string.h>

/* Up to these limits, a browser opens the page in about a second. */
enum { MOST_STACKS = 200000, MOST_FRAMES = 4000000 };
/* Merging starts with the call paths that are under one of this many parts of the total, which is
 * less than a tenth of a pixel. Each further round multiplies that threshold. */
enum { FIRST_THRESHOLD_PARTS = 20000, THRESHOLD_GROWTH = 3 };

/* page/profile.js knows this name too. */
static const char merged_name[] = "[merged]";

static uint32_t number_in(struct html_stacks *stacks, struct intern_table *table, const void *key,
                          size_t size)
{
    int32_t number = intern(table, key, size);
    stacks->failed |= number == INTERN_FAILED;
    return number == INTERN_FAILED ? 0 : (uint32_t)number;
}

uint32_t html_text(struct html_stacks *stacks, const char *text)
{
    return number_in(stacks, &stacks->texts, text, strlen(text));
}

/* As in `report`, a name is one method wherever its library lies, so that two releases can be
 * compared. The name's entry in `texts` holds the first library that it was seen in, plus 1. */
static struct html_method method_named(struct html_stacks *stacks, const char *name,
                                       const char *library)
{
    struct html_method method = {html_text(stacks, name), html_text(stacks, library)};
    if (stacks->failed)
        return method;
    uint64_t *first_library = &stacks->texts.entries[method.name].value;
    if (!*first_library)
        *first_library = 1 + method.library;
    return (struct html_method){method.name, (uint32_t)*first_library - 1};
}

static uint32_t add_frame(struct html_stacks *stacks, const struct frame_description *frame,
                          const char *library)
{
    struct text name = {0};
    source_name_add(&name, frame->name);
    const struct html_method method = method_named(stacks, text_string(&name), library);
    const struct html_line line = {number_in(stacks, &stacks->methods, &method, sizeof method),
                                   frame->line ? html_text(stacks, frame->file) : 0, frame->line};
    const struct html_alias alias = {line.method, html_text(stacks, frame->name)};
    if (alias.name != method.name)
        number_in(stacks, &stacks->aliases, &alias, sizeof alias);
    stacks->failed |= name.failed;
    text_free(&name);
    return 2 * number_in(stacks, &stacks->lines, &line, sizeof line) + (frame->inlined_into != 0);
}

/* `known` holds each location's frame plus one, or 0 until it is first needed. */
static uint32_t frame_of(struct html_stacks *stacks, const struct catalog *catalog,
                         uint32_t location, uint32_t *known)
{
    if (!known[location]) {
        const struct frame_description frame = catalog_describe(catalog, location);
        const struct mapping *mapping =
            frame.mapping ? catalog->mappings.entries[frame.mapping - 1].key : NULL;
        const char *library = catalog_text(catalog, mapping ? mapping->file : 0);
        known[location] = 1 + add_frame(stacks, &frame, library);
    }
    return known[location] - 1;
}

/* `index` counts from the innermost frame, as in a struct stack. */
static uint32_t method_at(const struct html_stacks *stacks, const struct html_stack *stack,
                          size_t index)
{
    uint32_t frame = stack->frames[stack->depth - 1 - index];
    return ((const struct html_line *)stacks->lines.entries[frame / 2].key)->method;
}

/* Sets a stack's owner and marker, by the rules of `report`'s summary. */
static void attribute(const struct html_stacks *stacks, const struct profile *profile,
                      const struct stack *original, struct html_stack *stack)
{
    const char *shown = profile->type->values[profile->type->value_count - 1].name;
    bool is_wall = strcmp(shown, profile_types[PROFILE_WALL].values[0].name) == 0;
    size_t nearest = application_nearest(profile->catalog, original);
    size_t self = application_index_of_self(profile->catalog, original);
    if (is_wall && application_is_idle(profile->catalog, original))
        stack->owner = OWNER_IDLE;
    else if (nearest < original->depth)
        stack->owner = OWNER_FIRST_METHOD + method_at(stacks, stack, nearest);
    stack->marker = self ? 1 + method_at(stacks, stack, self) : 0;
}

static size_t count_frames(const struct profile *profile)
{
    size_t count = 0;
    for (uint32_t i = 0; profile && i < profile->stacks.count; i++)
        count += profile_stack(profile, i).depth;
    return count;
}

static void add_stacks(struct html_stacks *stacks, const struct profile *profile)
{
    uint32_t *known = calloc(profile->catalog->locations.count + 1, sizeof *known);
    stacks->failed |= !known;
    for (uint32_t i = 0; known && !stacks->failed && i < profile->stacks.count; i++) {
        const struct stack stack = profile_stack(profile, i);
        struct html_stack added = {.frames = stacks->frames + stacks->frame_count,
                                   .depth = (uint32_t)stack.depth,
                                   .index = (uint32_t)stacks->sorted.count,
                                   .value = stack.values[profile->type->value_count - 1]};
        stacks->failed |= !vector_add(&stacks->ids, added.value > 0 ? added.index + 1 : 0);
        if (added.value <= 0)
            continue;
        for (size_t depth = stack.depth; depth-- > 0;)
            stacks->frames[stacks->frame_count++] =
                frame_of(stacks, profile->catalog, stack.locations[depth], known);
        if (!stacks->failed)
            attribute(stacks, profile, &stack, &added);
        stacks->failed |= !vector_add(&stacks->sorted, added);
    }
    free(known);
}

static uint32_t frames_in_common(const struct html_stack *a, const struct html_stack *b)
{
    uint32_t count = 0;
    while (count < a->depth && count < b->depth && a->frames[count] == b->frames[count])
        count++;
    return count;
}

static int by_frames_first(const void *left, const void *right)
{
    const struct html_stack *a = left;
    const struct html_stack *b = right;
    uint32_t shared = frames_in_common(a, b);
    if (shared < a->depth && shared < b->depth)
        return a->frames[shared] < b->frames[shared] ? -1 : 1;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    if (a->marker != b->marker)
        return a->marker < b->marker ? -1 : 1;
    return (a->owner > b->owner) - (a->owner < b->owner);
}

/* Sorts the stacks, and joins those that are equal. Their frames move to a new block in that order,
 * so that later passes do not miss the cache at every stack. */
static void arrange(struct html_stacks *stacks)
{
    struct html_stack *items = stacks->sorted.items;
    uint32_t *frames = calloc(stacks->frame_count + 1, sizeof *frames);
    uint32_t *new_ids = calloc(stacks->sorted.count + 1, sizeof *new_ids);
    uint32_t count = 0;
    stacks->failed |= !frames || !new_ids;
    if (!frames || !new_ids || stacks->failed) {
        free(frames);
        free(new_ids);
        return;
    }
    vector_merge_sort(&stacks->sorted, by_frames_first);
    stacks->frame_count = 0;
    for (size_t i = 0; i < stacks->sorted.count; i++) {
        struct html_stack stack = items[i];
        uint32_t old_id = stack.index + 1;
        if (count > 0 && by_frames_first(&items[count - 1], &stack) == 0) {
            items[count - 1].value += stack.value;
        } else {
            stack.frames =
                memcpy(frames + stacks->frame_count, stack.frames, stack.depth * sizeof *frames);
            stack.shared = count ? frames_in_common(&items[count - 1], &stack) : 0;
            stack.index = count;
            stacks->frame_count += stack.depth;
            items[count++] = stack;
        }
        new_ids[old_id] = count;
    }
    for (size_t i = 0; i < stacks->ids.count; i++)
        stacks->ids.items[i] = new_ids[stacks->ids.items[i]];
    stacks->sorted.count = count;
    free(stacks->frames);
    stacks->frames = frames;
    free(new_ids);
}

static bool is_within_limits(const struct html_stacks *stacks)
{
    size_t frames = 0;
    for (size_t i = 0; i < stacks->sorted.count; i++)
        frames += stacks->sorted.items[i].depth - stacks->sorted.items[i].shared;
    return stacks->sorted.count <= MOST_STACKS && frames <= MOST_FRAMES;
}

/* Sets kept[i] to the length of the longest call path in stack i that reaches the threshold. The
 * stacks with a path in common are next to each other, so one pass sums every path. */
static void measure_paths(struct html_stacks *stacks, uint32_t *kept)
{
    struct open_path {
        size_t first_stack;
        double sum_before;
    };
    struct VECTOR(struct open_path) open = {0}; /* the path of n frames is item n - 1 */
    double sum = 0;
    for (size_t i = 0; i <= stacks->sorted.count && !open.failed; i++) {
        const struct html_stack end = {0};
        const struct html_stack *stack = i < stacks->sorted.count ? &stacks->sorted.items[i] : &end;
        for (; open.count > stack->shared; open.count--) {
            const struct open_path *path = &open.items[open.count - 1];
            bool is_kept = sum - path->sum_before >= stacks->merged_below;
            for (size_t j = path->first_stack; is_kept && j < i; j++)
                kept[j] = kept[j] ? kept[j] : (uint32_t)open.count;
        }
        while (open.count < stack->depth && !open.failed)
            (void)vector_add(&open, (struct open_path){i, sum});
        sum += stack->value;
    }
    stacks->failed |= open.failed;
    vector_free(&open);
}

/* Replaces the frames after the first `kept` with one, but for the innermost if that is to stay. */
static void shorten(struct html_stack *stack, uint32_t kept, uint32_t merged, bool keeps_innermost)
{
    uint32_t innermost = stack->frames[stack->depth - 1];
    keeps_innermost &= innermost != merged;
    if (kept + keeps_innermost >= stack->depth)
        return;
    stack->depth = kept;
    if (kept == 0 || stack->frames[kept - 1] != merged)
        stack->frames[stack->depth++] = merged;
    if (keeps_innermost)
        stack->frames[stack->depth++] = innermost;
}

/* Merges the call paths that are below the threshold. A stack keeps its innermost frame and its
 * owner unless those are below it in the whole profile, so the lists of hot methods stay right. */
static void merge_small_paths(struct html_stacks *stacks)
{
    uint32_t merged = add_frame(stacks, &(struct frame_description){.name = merged_name}, "");
    uint32_t *kept = calloc(stacks->sorted.count, sizeof *kept);
    double *by_line = calloc(stacks->lines.count, sizeof *by_line);
    double *by_owner = calloc(OWNER_FIRST_METHOD + stacks->methods.count, sizeof *by_owner);
    if (kept && by_line && by_owner) {
        measure_paths(stacks, kept);
        for (size_t i = 0; i < stacks->sorted.count; i++) {
            const struct html_stack *stack = &stacks->sorted.items[i];
            by_line[stack->frames[stack->depth - 1] / 2] += stack->value;
            by_owner[stack->owner] += stack->value;
        }
        for (size_t i = 0; i < stacks->sorted.count; i++) {
            struct html_stack *stack = &stacks->sorted.items[i];
            double own = by_line[stack->frames[stack->depth - 1] / 2];
            shorten(stack, kept[i], merged, own >= stacks->merged_below);
            if (stack->owner != OWNER_IDLE && by_owner[stack->owner] < stacks->merged_below)
                stack->owner = OWNER_NONE;
        }
    } else {
        stacks->failed = true;
    }
    free(kept);
    free(by_line);
    free(by_owner);
}

struct html_stacks html_stacks_of(const struct html_profile *shown)
{
    struct html_stacks stacks = {0};
    double total = profile_total(shown->profile) + (shown->base ? profile_total(shown->base) : 0);
    stacks.frames =
        calloc(count_frames(shown->profile) + count_frames(shown->base) + 1, sizeof *stacks.frames);
    stacks.failed = !stacks.frames;
    html_text(&stacks, "");
    add_stacks(&stacks, shown->profile);
    if (shown->base)
        add_stacks(&stacks, shown->base);
    arrange(&stacks);
    stacks.distinct = (uint32_t)stacks.sorted.count;
    while (!stacks.failed && !is_within_limits(&stacks) && stacks.merged_below <= total) {
        bool is_first = stacks.merged_below == 0;
        stacks.merged_below =
            is_first ? total / FIRST_THRESHOLD_PARTS : stacks.merged_below * THRESHOLD_GROWTH;
        merge_small_paths(&stacks);
        arrange(&stacks);
    }
    return stacks;
}

void html_stacks_free(struct html_stacks *stacks)
{
    intern_free(&stacks->texts);
    intern_free(&stacks->methods);
    intern_free(&stacks->lines);
    intern_free(&stacks->aliases);
    free(stacks->frames);
    vector_free(&stacks->ids);
    vector_free(&stacks->sorted);
}
