#include "profile/symbols/system_calls.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_KEY = 24 };

/* The build generates this string from <sys/syscall.h>, in the form " 0:read 1:write ... ". */
static const char names[] =
#include <system_calls.inc>
    " ";

void system_calls_add_name(struct text *name, long number)
{
    char key[LONGEST_KEY];
    int length = snprintf(key, sizeof key, " %ld:", number);
    const char *entry = strstr(names, key);
    if (entry)
        text_add_bytes(name, entry + length, strcspn(entry + length, " "));
    else
        text_format(name, "%ld", number);
}
