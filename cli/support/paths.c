#include "cli/support/paths.h"

#include "base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

static int check_program(const char *path)
{
    int error = file_check_regular(path);
    return error ? error : access(path, X_OK) == 0 ? 0 : errno;
}

int path_add_program(struct text *path, const char *name)
{
    if (strchr(name, '/')) {
        text_add(path, name);
        return check_program(name);
    }
    const char *directories = getenv("PATH");
    size_t start = path->length;
    for (directories = directories ? directories : "/usr/local/bin:/usr/bin:/bin";; directories++) {
        int length = (int)strcspn(directories, ":");
        text_format(path, "%.*s%s%s", length, directories, length ? "/" : "./", name);
        if (check_program(text_string(path) + start) == 0)
            return 0;
        text_truncate(path, start);
        directories += length;
        if (!*directories)
            return ENOENT;
    }
}
