#include "agent/settings/quantity.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { DECIMAL = 10, MOST_DIGITS = 10, SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE };

/* Each name has a space on both sides. A list ends with an empty entry. */
struct unit {
    char names[36];
    uint32_t size;
};

static const struct unit times[] = {{" ms msec milliseconds ", 1},
                                    {" s sec secs second seconds ", SECOND},
                                    {" m min mins minute minutes ", MINUTE},
                                    {" h hr hrs hour hours ", HOUR},
                                    {" d day days ", 24 * HOUR},
                                    {"", 0}};
static const struct unit sizes[] = {{" b bytes ", 1},
                                    {" k kb ki kib ", 1 << 10},
                                    {" m mb mi mib megabytes ", 1 << 20},
                                    {" g gb gi gib gigabytes ", 1 << 30},
                                    {"", 0}};
static const struct unit rates[] = {{" hz ", 1}, {" k khz ", 1000}, {"", 0}};
static const struct unit counts[] = {{" k ", 1000}, {" m ", 1000000}, {"", 0}};

static const struct {
    const struct unit *units;
    uint32_t own_size;
} dimensions[] = {[IN_SECONDS] = {times, SECOND},
                  [IN_MILLISECONDS] = {times, 1},
                  [IN_MEGABYTES] = {sizes, 1 << 20},
                  [IN_HERTZ] = {rates, 1},
                  [AS_COUNT] = {counts, 1}};

/* Returns 0 if there is no such unit. */
static uint32_t size_of_unit(const struct unit *unit, const char *name, size_t length)
{
    for (; unit->size; unit++) {
        for (const char *at = unit->names; at[1]; at = strchr(at + 1, ' ')) {
            if (strncasecmp(at + 1, name, length) == 0 && at[1 + length] == ' ')
                return unit->size;
        }
    }
    return 0;
}

/* Reads digits, with perhaps a decimal point, as a fraction. strtod would depend on the locale. */
static bool read_number(const char **text, uint64_t *numerator, uint64_t *denominator)
{
    unsigned digits = 0;
    bool has_point = false;
    *numerator = 0;
    *denominator = 1;
    for (; **text && (strchr(DIGITS, **text) || (**text == '.' && !has_point)); ++*text) {
        if (**text == '.') {
            has_point = true;
            continue;
        }
        if (++digits > MOST_DIGITS)
            return false;
        *numerator = *numerator * DECIMAL + (unsigned)(**text - '0');
        *denominator *= has_point ? DECIMAL : 1;
    }
    return digits > 0;
}

/* Whether the text has the form of .NET's TimeSpan, HH:MM:SS. */
static bool is_clock_time(const char *text)
{
    const char *minutes = text + strspn(text, DIGITS);
    return strlen(minutes) == strlen(":MM:SS") && minutes[0] == ':' && minutes[3] == ':' &&
           strspn(minutes + 1, DIGITS) == 2 && strspn(minutes + 4, DIGITS) == 2;
}

unsigned quantity_read(const char *text, enum dimension dimension, unsigned most)
{
    const struct unit *units = dimensions[dimension].units;
    uint64_t own_size = dimensions[dimension].own_size;
    uint64_t clock_size = units == times && is_clock_time(text) ? HOUR : 0;
    uint64_t total = 0;
    for (text += *text == '+'; *text; text += strspn(text, clock_size ? ":" : " ")) {
        uint64_t numerator;
        uint64_t denominator;
        if (!read_number(&text, &numerator, &denominator))
            return 0;
        text += strspn(text, " ");
        size_t length = strspn(text, LETTERS);
        bool is_alone = !*text && !total;
        uint64_t size = length ? size_of_unit(units, text, length) : is_alone * own_size;
        size = clock_size ? clock_size : size;
        clock_size /= MINUTE / SECOND;
        text += length;
        /* Only a time can have several parts. */
        if (!size || (*text && units != times) || numerator * size % denominator ||
            __builtin_add_overflow(total, numerator * size / denominator, &total))
            return 0;
    }
    return total % own_size == 0 && total / own_size <= most ? (unsigned)(total / own_size) : 0;
}
