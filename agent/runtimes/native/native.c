#include "agent/runtimes/native/native.h"

/* The C library's list of threads may change while it is read, so one look can miss a thread. */
enum { TURNS_TO_BE_SURE = 3 };

static struct native *native_of(struct runtime *runtime)
{
    return (struct native *)(void *)runtime;
}

static const char *no_name(struct runtime *runtime)
{
    (void)runtime;
    return NULL;
}

static bool update_code(struct runtime *runtime)
{
    return code_files_read(&native_of(runtime)->files);
}

static void register_code_at(struct runtime *runtime, uint64_t address)
{
    (void)address;
    code_files_search(&native_of(runtime)->files);
}

static uint64_t find_original(struct runtime *runtime, uint64_t address)
{
    return mappings_find_original(&native_of(runtime)->files.mappings, address);
}

static bool is_funclet(struct runtime *runtime, uint64_t address, uint64_t cookie)
{
    (void)runtime;
    (void)address;
    (void)cookie;
    return false;
}

static void add_thread_name(struct runtime *runtime, struct text *name, pid_t id,
                            const char *kernel_name)
{
    (void)runtime;
    (void)id;
    text_add(name, kernel_name);
}

static bool is_collector_thread(const char *kernel_name)
{
    (void)kernel_name;
    return false;
}

/* The kernel also lists threads that the C library did not start, such as those of io_uring. They
 * do not keep a process alive. */
static bool has_other_threads(struct native *native)
{
    struct thread_list *list = &native->session->threads;
    bool is_found = false;
    if (!thread_list_update(list, &native->session->agent->threads))
        return false;
    for (size_t i = 0; i < list->ids.count && !is_found; i++)
        is_found = list->ids.items[i] != getpid() &&
                   thread_stacks_descriptor(&native->stacks, list->ids.items[i]);
    thread_stacks_invalidate(&native->stacks);
    return is_found;
}

/* After its main thread has called pthread_exit, a process ends with its last thread. Ours must not
 * keep it alive. */
static bool has_ended(struct runtime *runtime)
{
    struct native *native = native_of(runtime);
    bool is_deserted = first_thread_has_ended() && !has_other_threads(native);
    native->turns_without_threads = is_deserted ? native->turns_without_threads + 1 : 0;
    return native->link->should_stop || native->turns_without_threads >= TURNS_TO_BE_SURE;
}

void native_init(struct native *native, const struct preload_link *link)
{
    *native = (struct native){.runtime = {.name = "native",
                                          .version = "",
                                          .unknown_code = "[unknown code]",
                                          .application = no_name,
                                          .update_code = update_code,
                                          .has_ended = has_ended,
                                          .register_code_at = register_code_at,
                                          .find_original = find_original,
                                          .is_funclet = is_funclet,
                                          .add_thread_name = add_thread_name,
                                          .is_collector_thread = is_collector_thread,
                                          .unreported_lock_frame = no_name},
                              .link = link,
                              .files.link = link};
}

void native_free(struct native *native)
{
    code_files_close(&native->files);
}
