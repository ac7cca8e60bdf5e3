/* A hazard in which many threads are in the middle of a cache miss at once. To hold them there, the
 * test makes a table's entries unreadable, and waits in the handler for the resulting fault. */
#include "hazards.h"
#include "tiny_jit.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CROWD = 256, THREAD_STACK = 256 << 10, INFO_OFFSET = 32 };

struct image {
    char *code;
    uint32_t *entry; /* alone in its page */
};

static sem_t has_arrived;
static sem_t may_go_on;
static atomic_int complete;
static atomic_bool is_unregistered;

static struct image register_image(void)
{
    const struct image image = {
        emit_methods(1), mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    const struct tiny_info info = tiny_info_for(2);
    const struct jitunwind_table table = {.struct_size = sizeof table,
                                          .code = image.code,
                                          .code_size = METHOD_SPACING,
                                          .format = TINY_FORMAT,
                                          .entries = image.entry,
                                          .entry_count = 1,
                                          .base = (uintptr_t)image.code};
    memcpy(image.code + INFO_OFFSET, &info, sizeof info);
    image.entry[1] = TINY_FORMAT == JITUNWIND_ARM64_XDATA ? INFO_OFFSET : TINY_CODE_SIZE;
    image.entry[2] = INFO_OFFSET;
    REQUIRE(jitunwind_register_table(&table) == 0);
    return image;
}

static void on_fault(int number)
{
    (void)number;
    sem_post(&has_arrived);
    while (sem_wait(&may_go_on) != 0) // NOLINT(bugprone-signal-handler,cert-sig30-c)
        continue;
}

static void walk_here(void *const *rest)
{
    uint64_t pcs[DEEPEST];
    struct jitunwind_stack stack = {sizeof stack, pcs, NULL, DEEPEST, 0};
    (void)rest;
    complete += jitunwind_capture(NULL, &stack) == JITUNWIND_END_COMPLETE;
}

static void *call_method(void *code)
{
    ((link_function *)code)((void *const[]){(void *)walk_here});
    NO_TAIL_CALL();
    return NULL;
}

static void *unregister(void *code)
{
    is_unregistered = jitunwind_unregister(code) == 0;
    return NULL;
}

void crowd_in_cold_code(void)
{
    const struct image held = register_image();
    const struct image other = register_image();
    pthread_t threads[CROWD + 1];
    pthread_attr_t attributes;
    sem_init(&has_arrived, 0, 0);
    sem_init(&may_go_on, 0, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    REQUIRE(mprotect(held.entry, 1, PROT_NONE) == 0);
    for (int i = 0; i < CROWD; i++) {
        REQUIRE(pthread_create(&threads[i], &attributes, call_method, held.code) == 0);
        REQUIRE(sem_wait(&has_arrived) == 0);
    }

    /* The waiting threads must not delay another walk, or the removal of another table. They must
     * delay the removal of the table that they are reading. */
    call_method(other.code);
    REQUIRE(complete == 1 && jitunwind_unregister(other.code) == 0);
    REQUIRE(pthread_create(&threads[CROWD], &attributes, unregister, held.code) == 0);
    while (jitunwind_lookup(held.code, NULL, NULL, 0) == 0)
        sched_yield();
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    REQUIRE(!is_unregistered);

    REQUIRE(mprotect(held.entry, 1, PROT_READ) == 0);
    for (int i = 0; i < CROWD; i++)
        sem_post(&may_go_on);
    for (int i = 0; i <= CROWD; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(is_unregistered && complete == CROWD + 1);
}
