/* Checking a sample's trace on the worker, and naming the awaiting methods in it. */
#include "agent/runtimes/clr/async/classes.h"
#include "agent/runtimes/clr/async/trace.h"
#include "agent/runtimes/clr/clr.h"
#include "base/clock.h"

#include <string.h>

#define BETWEEN_SEARCHES (20 * MILLISECOND)

enum { MOST_LEARNED = 4096, FIRST_WITH_RUNTIME_ASYNC = 11 };

/* These two are the values in the worker's tables. A name is an id in the table of names. */
struct __attribute__((may_alias)) known_class {
    uint32_t name; /* of a box's MoveNext, or else 0 */
    struct class_description description;
};

struct __attribute__((may_alias)) known_callee {
    uint32_t name;
    uint8_t kind; /* enum callee_kind */
};

struct check {
    struct clr *clr;
    struct async *async;
    const struct sample *sample;
    const struct trace *trace;
    bool is_all_loaded; /* no module has been unloaded since the sample was taken */
};

static uint32_t keep_name(struct async *async, struct text *name)
{
    code_name_cut_to_limit(name);
    uint32_t id =
        name->length && !name->failed ? intern_id(&async->names, name->bytes, name->length) : 0;
    text_free(name);
    return id;
}

static void remember(struct intern_table *table, uint64_t key, const void *value, size_t size)
{
    int32_t number = intern(table, &key, sizeof key);
    if (number != INTERN_FAILED)
        memcpy(&table->entries[number].value, value, size);
}

static bool find_class(struct check *check, uint64_t id, bool may_ask, struct known_class *class)
{
    const struct interned *entry = intern_find(&check->async->classes, &id, sizeof id);
    struct text name = {0};
    if (entry) {
        *class = *(const struct known_class *)&entry->value;
    } else {
        bool is_described = may_ask && classes_describe(check->clr, id, &class->description, &name);
        class->name = keep_name(check->async, &name);
        if (!is_described || (class->description.layout.state_machine && !class->name))
            return false;
        remember(&check->async->classes, id, class, sizeof *class);
    }
    hints_set_class(&check->async->hints, id, class->description.layout);
    return true;
}

static bool ends_with(const struct text *text, const char *end)
{
    return text->length >= strlen(end) &&
           strcmp(text->bytes + text->length - strlen(end), end) == 0;
}

static bool add_frame_name(struct check *check, uint32_t frame, struct text *name)
{
    struct code_history *history = &check->clr->agent->code;
    uint64_t address = sample_address(check->sample, frame);
    uint64_t cookie;
    if (!check->is_all_loaded ||
        !code_history_identify(history, address, check->sample->removals, &cookie))
        return false;
    if (cookie_is(cookie, COOKIE_IMAGE))
        check->clr->runtime.add_precompiled_name(&check->clr->runtime, name, address);
    else
        code_history_add_name(history, name, address, &cookie);
    return true;
}

static bool find_callee(struct check *check, uint32_t number, struct known_callee *callee)
{
    uint64_t key = check->trace->keys[number];
    const struct interned *entry = intern_find(&check->async->callees, &key, sizeof key);
    struct text name = {0};
    if (entry) {
        *callee = *(const struct known_callee *)&entry->value;
        return true;
    }
    if (!add_frame_name(check, check->trace->dispatcher - 1 - number, &name))
        return false;
    *callee = (struct known_callee){.kind = CALLEE_OTHER};
    if (ends_with(&name, ".ExecutionContextCallback"))
        callee->kind = CALLEE_CALLBACK;
    if (ends_with(&name, ".MoveNext"))
        *callee = (struct known_callee){keep_name(check->async, &name), CALLEE_STATE_MACHINE};
    text_free(&name);
    remember(&check->async->callees, key, callee, sizeof *callee);
    return true;
}

static bool has_completed(struct check *check, const struct candidate *candidate)
{
    struct known_class class;
    return candidate->link_count > 1 &&
           find_class(check, check->trace->links[candidate->first_link + 1].class_id,
                      check->is_all_loaded, &class) &&
           class.description.role == ROLE_COMPLETED;
}

/* A method that has completed its task calls nothing but the core library. */
static bool is_still_running(struct check *check, uint32_t frame)
{
    struct text name = {0};
    bool is_running = frame > 0 && add_frame_name(check, frame - 1, &name) && name.length > 0 &&
                      strncmp(name.bytes, "System", strlen("System")) != 0;
    text_free(&name);
    return is_running;
}

/* Returns the only candidate that can be the box of the method in this frame, or NULL. */
static const struct candidate *choose(struct check *check, uint32_t frame, uint32_t name)
{
    const struct trace *trace = check->trace;
    const struct candidate *chosen = NULL;
    /* A stale word may lead to a dead object, whose class an earlier unload is about to free. */
    bool may_ask = check->is_all_loaded && (trace->unloads == 0 || trace->candidate_count == 1);
    for (uint32_t i = 0; i < trace->candidate_count; i++) {
        const struct candidate *candidate = &trace->candidates[i];
        struct known_class class;
        if (candidate->link_count == 0)
            return NULL;
        bool is_known =
            find_class(check, trace->links[candidate->first_link].class_id, may_ask, &class);
        if (!is_known && !may_ask)
            return NULL;
        if (!is_known || !name || class.name != name ||
            class.description.layout.state_machine != candidate->state_machine)
            continue;
        /* A recursive call that has just ended often leaves its box in its caller's frame. */
        if (trace->candidate_count > 1 && has_completed(check, candidate) &&
            is_still_running(check, frame))
            continue;
        if (chosen)
            return NULL;
        chosen = candidate;
    }
    return chosen;
}

/* A state machine whose box is never found has a builder of its own, or is too large. Searching its
 * frame would be costly, so that is given up. */
static void hint_at_slots(struct check *check, uint64_t key, const struct candidate *chosen)
{
    struct callee_hint hint = {EVERY_SLOT, CALLEE_STATE_MACHINE, 0};
    hints_find_callee(&check->async->hints, key, &hint);
    if (chosen) {
        hint = (struct callee_hint){hint.slots, CALLEE_STATE_MACHINE, 0};
        if (!check->trace->may_be_in_prolog && hint.slots & chosen->slots)
            hint.slots &= chosen->slots;
    } else if (hint.slots == EVERY_SLOT && hint.failures < MOST_FAILURES) {
        hint.failures++;
    } else if (hint.slots == EVERY_SLOT) {
        hint.kind = CALLEE_OTHER;
    }
    hints_set_callee(&check->async->hints, key, hint);
}

/* Lists the methods of the boxes after the first. Returns false if the handler followed any field
 * but the right one, or if nothing awaits the resumed method, as when it has ended. */
static bool list_callers(struct check *check, const struct candidate *candidate,
                         struct async_callers *callers)
{
    const struct link *links = check->trace->links + candidate->first_link;
    callers->end = candidate->is_cut ? ASYNC_TRUNCATED : ASYNC_WHOLE;
    for (uint32_t i = 0; i < candidate->link_count; i++) {
        struct known_class class;
        if (!find_class(check, links[i].class_id, check->is_all_loaded, &class))
            return false;
        if (class.description.role == ROLE_COMPLETED)
            return i > 1;
        if (class.description.role == ROLE_RUNTIME_ASYNC) {
            callers->end = ASYNC_NOT_FOLLOWED;
            break;
        }
        if (class.description.layout.next != links[i].next)
            return false;
        if (i == 0 || !class.name)
            continue;
        if (callers->count == MOST_AWAITING_METHODS) {
            callers->end = ASYNC_TRUNCATED;
            break;
        }
        callers->names[callers->count++] = check->async->names.entries[class.name - 1].key;
    }
    /* A last link that could lead on, and does not, is a task that nothing awaits yet. */
    return callers->count > 0 || callers->end != ASYNC_WHOLE ||
           links[candidate->link_count - 1].next == NEXT_NONE;
}

static void check_trace(struct check *check, struct async_callers *callers)
{
    const struct trace *trace = check->trace;
    struct known_callee callee = {.kind = CALLEE_CALLBACK};
    uint32_t number = 0;
    for (; number < trace->callee_count && find_callee(check, number, &callee); number++) {
        if (callee.kind == CALLEE_STATE_MACHINE)
            break;
        hints_set_callee(&check->async->hints, trace->keys[number],
                         (struct callee_hint){.kind = callee.kind});
        if (callee.kind == CALLEE_OTHER)
            return;
    }
    if (callee.kind != CALLEE_STATE_MACHINE)
        return;
    const struct candidate *chosen = choose(check, trace->dispatcher - 1 - number, callee.name);
    if (chosen || check->is_all_loaded)
        hint_at_slots(check, trace->keys[number], chosen);
    if (chosen && list_callers(check, chosen, callers))
        callers->kept_frames = trace->dispatcher - number;
}

/* A ClassID means another class after an unload, so what is known is good only between two. */
static bool has_knowledge_for(struct check *check)
{
    struct async *async = check->async;
    bool is_outdated = async->unloads_when_learned != check->trace->unloads;
    bool is_large = async->classes.count + async->callees.count > MOST_LEARNED;
    if (!check->is_all_loaded)
        return !is_outdated;
    if (is_outdated || is_large) {
        intern_free(&async->classes);
        intern_free(&async->callees);
        intern_free(&async->names);
        async->unloads_when_learned = check->trace->unloads;
    }
    return true;
}

void async_name(struct runtime *runtime, const struct sample *sample, struct async_callers *callers)
{
    struct clr *clr = clr_of(runtime);
    struct async *async = &clr->async;
    struct check check = {clr, async, sample, (const struct trace *)sample->async.words, false};
    int64_t time = now(CLOCK_MONOTONIC);
    /* No callback says when precompiled code is first called. */
    if (time - async->searched_at > BETWEEN_SEARCHES) {
        async->searched_at = time;
        core_library_search(clr);
    }
    if (clr->major_version >= FIRST_WITH_RUNTIME_ASYNC)
        callers->unfollowed_dispatcher =
            "System.Runtime.CompilerServices!AsyncHelpers.RuntimeAsyncTask<";
    if (!sample->async.is_present || sample->lacks_callees)
        return;
    pthread_mutex_lock(&async->unload_lock);
    check.is_all_loaded = async->unloads == check.trace->unloads;
    if (has_knowledge_for(&check))
        check_trace(&check, callers);
    pthread_mutex_unlock(&async->unload_lock);
}
