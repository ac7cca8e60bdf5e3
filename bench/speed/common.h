/* Helpers that the speed benchmarks share: a clock, repeatable random numbers and argument
 * parsing. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

static inline int64_t nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* An xorshift generator, whose fixed seed gives every run the same stacks. */
static inline size_t random_below(uint64_t *state, size_t limit)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state % limit;
}

static inline size_t *shuffled_numbers(size_t count, uint64_t seed)
{
    size_t *numbers = calloc(count, sizeof *numbers);
    if (!numbers)
        abort();
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(&seed, i + 1);
        numbers[i] = numbers[other];
        numbers[other] = i;
    }
    return numbers;
}

static inline size_t parse_count(const char *text)
{
    return strtoul(text, NULL, 10);
}
