/* The contestant that uses Debian's build of elfutils' libdw, in the way that perf does. libdw is
 * meant to run outside the profiled process, and it calls malloc. It is therefore loaded with
 * dlmopen, which gives it a separate C library whose allocator the stepped code never uses. */
#include "machine.h"
#include "unwinder.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <error.h>
#include <link.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                               \
    X(dwfl_begin)                                                                                  \
    X(dwfl_linux_proc_find_elf)                                                                    \
    X(dwfl_linux_proc_report)                                                                      \
    X(dwfl_report_begin)                                                                           \
    X(dwfl_report_end)                                                                             \
    X(dwfl_attach_state)                                                                           \
    X(dwfl_getthread_frames)                                                                       \
    X(dwfl_frame_pc) X(dwfl_thread_state_registers) X(dwfl_thread_state_register_pc)
#define POINTER(name) __typeof__(name) *(name);
#define LOOK_UP(name) *(void **)&dw.name = dlsym(library, #name);

static struct {
    FUNCTIONS(POINTER)
} dw;

static Dwfl *session;
static const ucontext_t *start;

struct trace {
    void **pcs;
    int depth;
    int max;
};

static pid_t next_thread(Dwfl *dwfl, void *argument, void **thread)
{
    (void)dwfl;
    (void)argument;
    return *thread ? 0 : (*thread = &start, getpid());
}

/* Tests the address with an invalid rt_sigprocmask call before reading it. The kernel reads the
 * mask before it rejects the operation, so EFAULT means that the address is unreadable. */
static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    (void)dwfl;
    (void)argument;
    if (!address ||
        (syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof *word) && errno == EFAULT))
        return false;
    *word = *(const Dwarf_Word *)address;
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    Dwarf_Word registers[DWARF_REGISTERS];
    (void)argument;
    for (int number = 0; number < DWARF_REGISTERS; number++)
        registers[number] = dwarf_register(start, number);
    dw.dwfl_thread_state_register_pc(thread, (Dwarf_Word)CONTEXT_PC(start));
    return dw.dwfl_thread_state_registers(thread, 0, DWARF_REGISTERS, registers);
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word sum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)sum;
    *found = NULL;
    return -1;
}

/* Tells libdw which libraries are loaded, if the program has loaded one since the last call. */
static void report_libraries(void)
{
    static uintptr_t last_seen;
    const struct link_map *last = _r_debug.r_map;
    while (last->l_next)
        last = last->l_next;
    if ((uintptr_t)last->l_ld == last_seen)
        return;
    last_seen = (uintptr_t)last->l_ld;
    dw.dwfl_report_begin(session);
    dw.dwfl_linux_proc_report(session, getpid());
    dw.dwfl_report_end(session, NULL, NULL);
}

static void prepare(uintptr_t stack_top)
{
    static const char *const files[] = {
        PEERS "/lib/" TRIPLET "/libz.so.1", PEERS "/lib/" TRIPLET "/liblzma.so.5",
        PEERS "/lib/" TRIPLET "/libbz2.so.1.0", PEERS "/usr/lib/" TRIPLET "/libelf.so.1",
        PEERS "/usr/lib/" TRIPLET "/libdw.so.1"};
    static const Dwfl_Thread_Callbacks thread = {.next_thread = next_thread,
                                                 .memory_read = read_word,
                                                 .set_initial_registers = set_registers};
    static Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_debug_file};
    Lmid_t space = LM_ID_NEWLM;
    void *library = NULL;
    (void)stack_top;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        library = dlmopen(space, files[i], RTLD_NOW);
        if (!library || dlinfo(library, RTLD_DI_LMID, &space) != 0)
            error(EXIT_FAILURE, 0, "cannot load libdw: %s", dlerror());
    }
    FUNCTIONS(LOOK_UP)
    callbacks.find_elf = dw.dwfl_linux_proc_find_elf;
    session = dw.dwfl_begin(&callbacks);
    report_libraries();
    if (!dw.dwfl_attach_state(session, NULL, getpid(), &thread, NULL))
        error(EXIT_FAILURE, 0, "libdw cannot read this process");
}

static int keep(Dwfl_Frame *frame, void *argument)
{
    struct trace *trace = argument;
    Dwarf_Addr pc;
    if (!dw.dwfl_frame_pc(frame, &pc, NULL))
        return DWARF_CB_ABORT;
    trace->pcs[trace->depth++] = (void *)pc;
    return trace->depth < trace->max ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static int walk(ucontext_t *context, void **pcs, int max)
{
    struct trace trace = {pcs, 0, max};
    start = context;
    if (!context)
        return 0;
    report_libraries();
    dw.dwfl_getthread_frames(session, getpid(), keep, &trace);
    return trace.depth;
}

const struct unwinder unwinder = {"libdw", prepare, walk, NULL, true};
