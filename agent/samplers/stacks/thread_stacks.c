/* Nothing public gives another thread's stack from its id. Both C libraries keep a doubly linked
 * list of thread descriptors, which hold the id and the stack. Their layout is private, so it is
 * learned from the worker's own descriptor, and every read may fail. */
#include "agent/samplers/stacks/thread_stacks.h"

#include "agent/session/own_threads.h"
#include "base/peek.h"
#include "base/text.h"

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

struct stack {
    uint64_t low;
    uint64_t size;
    uint64_t descriptor;
};

static struct layout {
    bool is_known;
    size_t id;        /* in bytes */
    size_t link;      /* these count words */
    size_t stack;     /* an address, and then a size */
    bool is_from_top; /* musl keeps the top; glibc the bottom and size with the guard, and then the
                         guard's size */
    uint64_t bias;    /* how far into a descriptor its links point */
} layout;

struct listed {
    pid_t thread;
    struct stack stack;
};

static struct text listed;
static bool has_listed;

static pid_t id_in(const struct descriptor *descriptor, size_t offset)
{
    pid_t id;
    memcpy(&id, (const char *)descriptor + offset, sizeof id);
    return id;
}

static struct stack stack_in(const struct descriptor *descriptor, size_t word, bool is_from_top)
{
    const uint64_t *at = descriptor->words + word;
    return is_from_top ? (struct stack){at[0] - at[1], at[1], 0}
                       : (struct stack){at[0] + at[2], at[1] - at[2], 0};
}

static bool learn_id(const struct descriptor *own)
{
    pid_t self = current_thread_id();
    for (layout.id = 0; layout.id < sizeof *own; layout.id += sizeof self) {
        if (id_in(own, layout.id) == self)
            return true;
    }
    return false;
}

static bool learn_stack(const struct descriptor *own)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i / 2 + 2 < DESCRIPTOR_WORDS; i++) {
        layout.stack = i / 2;
        layout.is_from_top = i % 2;
        struct stack stack = stack_in(own, layout.stack, layout.is_from_top);
        if (stack.low == (uintptr_t)low && stack.size == size)
            return true;
    }
    return false;
}

/* The link is a word before the id, whose target's next word points back. */
static bool learn_link(const struct descriptor *own, uint64_t address)
{
    for (size_t i = 2 * (layout.id / WORD); i-- > 0;) {
        uint64_t back = 0;
        layout.link = i / 2;
        layout.bias = i % 2 ? layout.link * WORD : 0;
        uint64_t other = own->words[layout.link] - layout.bias;
        if (other != address && peek_process(other + (layout.link + 1) * WORD, &back, WORD) &&
            back == address + layout.bias)
            return true;
    }
    return false;
}

static bool learn(void)
{
    struct descriptor own;
    uint64_t address = (uintptr_t)pthread_self();
    layout.is_known =
        layout.is_known || (peek_process(address, &own, sizeof own) && learn_id(&own) &&
                            learn_stack(&own) && learn_link(&own, address));
    return layout.is_known;
}

/* The list changes meanwhile, so a thread may be missed. Its head is no descriptor, and may lie too
 * near the end of a mapping to be read as one. */
static void list_threads(void)
{
    const uint64_t first = (uintptr_t)pthread_self();
    uint64_t address = first;
    for (size_t i = 0; i < MOST_THREADS && (i == 0 || address != first); i++) {
        struct descriptor other;
        if (peek_process(address, &other, sizeof other)) {
            struct listed thread = {id_in(&other, layout.id),
                                    stack_in(&other, layout.stack, layout.is_from_top)};
            thread.stack.descriptor = address;
            text_add_bytes(&listed, &thread, sizeof thread);
        } else if (!peek_process(address + layout.link * WORD, &other.words[layout.link], WORD)) {
            break;
        }
        address = other.words[layout.link] - layout.bias;
    }
    has_listed = true;
}

/* glibc tells the kernel of a field in each descriptor, which saves reading the list. It also finds
 * threads on stacks of the application's own, which glibc lists apart. */
static bool find_by_kernel(pid_t thread, struct stack *stack)
{
    uint64_t ours = 0;
    uint64_t theirs = 0;
    size_t size;
    struct descriptor other;
    if (syscall(SYS_get_robust_list, 0, &ours, &size) != 0 || !ours ||
        syscall(SYS_get_robust_list, thread, &theirs, &size) != 0 ||
        !peek_process(theirs - (ours - (uintptr_t)pthread_self()), &other, sizeof other) ||
        id_in(&other, layout.id) != thread)
        return false;
    *stack = stack_in(&other, layout.stack, layout.is_from_top);
    stack->descriptor = theirs - (ours - (uintptr_t)pthread_self());
    return true;
}

static bool find_in_list(pid_t thread, struct stack *stack)
{
    if (!has_listed)
        list_threads();
    const struct listed *all = (const void *)listed.bytes;
    for (size_t i = 0; i < listed.length / sizeof *all; i++) {
        *stack = all[i].stack;
        if (all[i].thread == thread)
            return true;
    }
    return false;
}

/* A stack that the application supplies may start with its guard pages. */
static bool has_unused_end(struct stack stack)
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

static bool find_stack(pid_t thread, struct stack *stack)
{
    return learn() && (find_by_kernel(thread, stack) || find_in_list(thread, stack));
}

uint64_t stack_room_descriptor_of(pid_t thread)
{
    struct stack stack;
    return find_stack(thread, &stack) ? stack.descriptor : 0;
}

enum stack_room stack_room_of(pid_t thread)
{
    struct stack stack;
    if (thread == getpid()) /* its stack grows on demand */
        return STACK_ROOMY;
    if (!find_stack(thread, &stack))
        return STACK_UNKNOWN;
    return stack.size >= SMALLEST_STACK && has_unused_end(stack) ? STACK_ROOMY : STACK_TIGHT;
}

void stack_room_forget(void)
{
    text_free(&listed);
    has_listed = false;
}
