#include "os/stack.h"

#include <sys/syscall.h>

enum {
    /* This bounds the work of one walk. A deeper stack is probed over several walks. */
    MAX_PROBES = 256,
    /* An address further below the top than this is taken to be on some other stack. */
    LARGEST_STACK = 1 << 30,
    /* The search for argc allows for start-up code that aligns SP, and for a loader that is run as
     * a command and drops an argument. */
    ARGUMENT_SEARCH_WORDS = 4,
};

struct process process;

bool stack_thread_has_process_id(void)
{
    const uint64_t none[6] = {0};
    return host_syscall(SYS_gettid, none) == host_syscall(SYS_getpid, none);
}

static uint64_t first_word(bool is_first)
{
    uint64_t word = is_first ? STACK_OF_FIRST_THREAD : 0;
    return word | (stack_top(word) & -(uint64_t)MEMORY_PAGE);
}

void stack_note_thread(bool is_first)
{
    if (libc_thread_word() == 0)
        libc_set_thread_word(first_word(is_first));
}

uint64_t stack_learn(uint64_t wanted)
{
    uint64_t word = libc_thread_word();
    if (word == 0)
        word = first_word(stack_thread_has_process_id());
    if (stack_top(word) - wanted <= LARGEST_STACK) {
        for (int i = 0; i < MAX_PROBES && !(word & STACK_BOTTOM_FOUND); i++) {
            uint64_t low = word & -(uint64_t)MEMORY_PAGE;
            uint8_t byte;
            if (low <= wanted)
                break;
            if (memory_read_checked(low - 1, &byte, sizeof byte))
                word -= MEMORY_PAGE;
            else if (word & STACK_OF_FIRST_THREAD) /* the first stack may yet grow */
                break;
            else
                word |= STACK_BOTTOM_FOUND;
        }
    }
    /* A nested signal handler may have stored a word meanwhile. Both words are correct, so either
     * may win. */
    libc_set_thread_word(word);
    return word;
}

bool stack_is_initial(uint64_t sp)
{
    uint64_t words[ARGUMENT_SEARCH_WORDS];
    if (!memory_read_checked(sp, words, sizeof words))
        return false;
    for (int i = 1; i < ARGUMENT_SEARCH_WORDS; i++) {
        /* argc, then argv[0] */
        if (words[i] == process.program_name && words[i - 1] - 1 < INT32_MAX)
            return true;
    }
    return false;
}
