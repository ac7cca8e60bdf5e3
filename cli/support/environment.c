#include "cli/support/environment.h"

#include <stdlib.h>
#include <string.h>

const char *environment_get(const struct text *environment, const char *name)
{
    size_t length = strlen(name);
    for (size_t at = 0; at < environment->length; at += strlen(environment->bytes + at) + 1) {
        const char *variable = environment->bytes + at;
        if (strncmp(variable, name, length) == 0 && variable[length] == '=')
            return variable + length + 1;
    }
    return NULL;
}

char **environment_list(const struct text *environment)
{
    char **list = calloc(environment->length + 1, sizeof *list);
    size_t count = 0;
    for (size_t at = 0; list && at < environment->length; at += strlen(environment->bytes + at) + 1)
        list[count++] = environment->bytes + at;
    return list;
}
