#include "sampling/alternate_stack.h"

#include "util/log.h"
#include "util/peek.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIGNAL_FRAME_SIZE_ENTRY = 51, EXTRA_ROOM = 16 << 10 }; /* AT_MINSIGSTKSZ */

/* It lies at the top of our mapping, above the stack. A copy at the top of the runtime's stack,
 * which is then idle, shows later that nobody has unmapped that one. */
struct swap {
    stack_t ours;
    stack_t theirs;
};

static pthread_key_t key;
static bool has_key;

static void *copy_in(stack_t stack)
{
    return (char *)stack.ss_sp + stack.ss_size - sizeof(struct swap);
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* The runtime's own clean-up may come first. It disables whatever stack it finds, and unmaps that
 * only if it is its own. */
static void swap_back(void *argument)
{
    struct swap swap;
    struct swap copy;
    stack_t current;
    if (!peek_process((uintptr_t)argument, &swap, sizeof swap) ||
        (char *)swap.ours.ss_sp + swap.ours.ss_size != argument || sigaltstack(NULL, &current) != 0)
        return;
    if (current.ss_flags & SS_DISABLE) {
        if (peek_process((uintptr_t)copy_in(swap.theirs), &copy, sizeof copy) &&
            copy.ours.ss_sp == swap.ours.ss_sp && copy.theirs.ss_sp == swap.theirs.ss_sp)
            munmap(swap.theirs.ss_sp, swap.theirs.ss_size);
    } else if (current.ss_sp != swap.ours.ss_sp || sigaltstack(&swap.theirs, NULL) != 0) {
        return; /* a later owner may yet put ours back */
    }
    munmap(swap.ours.ss_sp, swap.ours.ss_size + sizeof swap);
}

void alternate_stack_start(void)
{
    has_key = has_key || pthread_key_create(&key, swap_back) == 0;
}

static int enlarge(stack_t theirs)
{
    size_t size = theirs.ss_size + getauxval(SIGNAL_FRAME_SIZE_ENTRY) + EXTRA_ROOM;
    size += -size % page_size();
    char *mapping =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return errno;
    struct swap *swap = copy_in((stack_t){.ss_sp = mapping, .ss_size = size});
    *swap = (struct swap){{.ss_sp = mapping, .ss_size = size - sizeof *swap}, theirs};
    if (mprotect(mapping, page_size(), PROT_NONE) != 0 || sigaltstack(&swap->ours, NULL) != 0) {
        int error = errno;
        munmap(mapping, size);
        return error;
    }
    memcpy(copy_in(theirs), swap, sizeof *swap);
    return pthread_setspecific(key, swap);
}

/* The runtime's has a guard page of its own. Any other is the application's, to be left alone. */
static bool is_runtimes(stack_t stack)
{
    char byte;
    return stack.ss_flags == 0 && (uintptr_t)stack.ss_sp % page_size() == 0 &&
           stack.ss_size % page_size() == 0 &&
           !peek_process((uintptr_t)stack.ss_sp, &byte, sizeof byte);
}

void alternate_stack_enlarge(void)
{
    int saved_errno = errno;
    stack_t theirs;
    if (has_key && !pthread_getspecific(key) && sigaltstack(NULL, &theirs) == 0 &&
        is_runtimes(theirs)) {
        int error = enlarge(theirs);
        if (error)
            LOG_ONCE(LOG_WARN, "cannot enlarge a thread's signal stack: %s", strerror(error));
    }
    errno = saved_errno;
}
