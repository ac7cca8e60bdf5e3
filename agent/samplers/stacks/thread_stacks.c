/* Nothing public gives another thread's stack from its id. Both C libraries keep a doubly linked
 * list of thread descriptors, which hold the id and the stack. Their layout is private, so it is
 * learned from the worker's own descriptor, and every read may fail. */
#include "agent/samplers/stacks/thread_stacks.h"

#include "base/peek.h"
#include "base/process.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __GLIBC__
enum { DESCRIPTOR_WORDS = 232 }; /* no more than the smallest struct pthread */
#else
enum { DESCRIPTOR_WORDS = 24 };
#endif

enum {
    WORD = sizeof(uint64_t),
    MOST_THREADS = 1 << 16,
    SMALLEST_STACK = 60 << 10, /* 64 KiB, less thread-local data */
    ROOM = 16 << 10,           /* enough for a signal frame with AMX or SVE state, and for a walk */
    PIECE = 4096,
};

struct descriptor {
    uint64_t words[DESCRIPTOR_WORDS];
};

struct thread_stack {
    uint64_t low;
    uint64_t size;
    uint64_t descriptor;
};

struct listed_thread {
    pid_t thread;
    struct thread_stack stack;
};

static pid_t id_in(const struct descriptor *descriptor, size_t offset)
{
    pid_t id;
    memcpy(&id, (const char *)descriptor + offset, sizeof id);
    return id;
}

static struct thread_stack stack_in(const struct descriptor *descriptor, size_t word,
                                    bool is_from_top)
{
    const uint64_t *at = descriptor->words + word;
    return is_from_top ? (struct thread_stack){at[0] - at[1], at[1], 0}
                       : (struct thread_stack){at[0] + at[2], at[1] - at[2], 0};
}

static bool learn_id(struct thread_stacks *stacks, const struct descriptor *own)
{
    pid_t self = current_thread_id();
    for (stacks->layout.id = 0; stacks->layout.id < sizeof *own; stacks->layout.id += sizeof self) {
        if (id_in(own, stacks->layout.id) == self)
            return true;
    }
    return false;
}

static bool learn_stack(struct thread_stacks *stacks, const struct descriptor *own)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i / 2 + 2 < DESCRIPTOR_WORDS; i++) {
        stacks->layout.stack = i / 2;
        stacks->layout.is_from_top = i % 2;
        struct thread_stack stack = stack_in(own, stacks->layout.stack, stacks->layout.is_from_top);
        if (stack.low == (uintptr_t)low && stack.size == size)
            return true;
    }
    return false;
}

/* The link is a word before the id, whose target's next word points back. */
static bool learn_link(struct thread_stacks *stacks, const struct descriptor *own, uint64_t address)
{
    for (size_t i = 2 * (stacks->layout.id / WORD); i-- > 0;) {
        uint64_t back = 0;
        stacks->layout.link = i / 2;
        stacks->layout.bias = i % 2 ? stacks->layout.link * WORD : 0;
        uint64_t other = own->words[stacks->layout.link] - stacks->layout.bias;
        if (other != address &&
            peek_process(other + (stacks->layout.link + 1) * WORD, &back, WORD) &&
            back == address + stacks->layout.bias)
            return true;
    }
    return false;
}

static bool learn(struct thread_stacks *stacks)
{
    struct descriptor own;
    uint64_t address = (uintptr_t)pthread_self();
    stacks->layout.is_known = stacks->layout.is_known ||
                              (peek_process(address, &own, sizeof own) && learn_id(stacks, &own) &&
                               learn_stack(stacks, &own) && learn_link(stacks, &own, address));
    return stacks->layout.is_known;
}

/* The list may change while it is read, so a thread may be missed. Its head is no descriptor, and
 * may lie too near the end of a mapping to be read as one. */
static void list_threads(struct thread_stacks *stacks)
{
    const uint64_t first = (uintptr_t)pthread_self();
    uint64_t address = first;
    for (size_t i = 0; i < MOST_THREADS && (i == 0 || address != first); i++) {
        struct descriptor other;
        if (peek_process(address, &other, sizeof other)) {
            struct listed_thread thread = {
                id_in(&other, stacks->layout.id),
                stack_in(&other, stacks->layout.stack, stacks->layout.is_from_top)};
            thread.stack.descriptor = address;
            vector_add(&stacks->listed, thread);
        } else if (!peek_process(address + stacks->layout.link * WORD,
                                 &other.words[stacks->layout.link], WORD)) {
            break;
        }
        address = other.words[stacks->layout.link] - stacks->layout.bias;
    }
    stacks->has_listed = true;
}

/* glibc tells the kernel of a field in each descriptor, which saves reading the list. It also finds
 * threads on stacks of the application's own, which glibc lists apart. */
static bool find_by_kernel(struct thread_stacks *stacks, pid_t thread, struct thread_stack *stack)
{
    uint64_t ours = 0;
    uint64_t theirs = 0;
    size_t size;
    struct descriptor other;
    if (syscall(SYS_get_robust_list, 0, &ours, &size) != 0 || !ours ||
        syscall(SYS_get_robust_list, thread, &theirs, &size) != 0 ||
        !peek_process(theirs - (ours - (uintptr_t)pthread_self()), &other, sizeof other) ||
        id_in(&other, stacks->layout.id) != thread)
        return false;
    *stack = stack_in(&other, stacks->layout.stack, stacks->layout.is_from_top);
    stack->descriptor = theirs - (ours - (uintptr_t)pthread_self());
    return true;
}

static bool find_in_list(struct thread_stacks *stacks, pid_t thread, struct thread_stack *stack)
{
    if (!stacks->has_listed)
        list_threads(stacks);
    for (size_t i = 0; i < stacks->listed.count; i++) {
        *stack = stacks->listed.items[i].stack;
        if (stacks->listed.items[i].thread == thread)
            return true;
    }
    return false;
}

/* A stack that the application supplies may start with its guard pages. */
static bool has_unused_end(struct thread_stack stack)
{
    static const char zeros[PIECE];
    size_t unused = 0;
    for (uint64_t at = 0; unused < ROOM && at < stack.size / 2; at += PIECE) {
        char piece[PIECE];
        bool is_readable = peek_process(stack.low + at, piece, PIECE);
        if (is_readable ? memcmp(piece, zeros, PIECE) != 0 : unused > 0)
            return false;
        unused += is_readable ? PIECE : 0;
    }
    return unused >= ROOM;
}

static bool find_stack(struct thread_stacks *stacks, pid_t thread, struct thread_stack *stack)
{
    return learn(stacks) &&
           (find_by_kernel(stacks, thread, stack) || find_in_list(stacks, thread, stack));
}

uint64_t thread_stacks_descriptor(struct thread_stacks *stacks, pid_t thread)
{
    struct thread_stack stack;
    return find_stack(stacks, thread, &stack) ? stack.descriptor : 0;
}

enum stack_room thread_stacks_room(struct thread_stacks *stacks, pid_t thread)
{
    struct thread_stack stack;
    if (thread == getpid()) /* its stack grows on demand */
        return STACK_ROOMY;
    if (!find_stack(stacks, thread, &stack))
        return STACK_UNKNOWN;
    return stack.size >= SMALLEST_STACK && has_unused_end(stack) ? STACK_ROOMY : STACK_TIGHT;
}

void thread_stacks_invalidate(struct thread_stacks *stacks)
{
    vector_free(&stacks->listed);
    stacks->has_listed = false;
}
