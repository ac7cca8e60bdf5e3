/* A file in one of perf's formats, which arrives in two parts. The linker sends registrations here,
 * since the real index would keep a leaf for every address that the fuzzer tries. */
#pragma once

#include "fuzz.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int live_methods;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-definitions-in-headers)
int __wrap_jitunwind_register(const struct jitunwind_method *method)
{
    static const uint8_t code[64];
    struct jitunwind_method copy = *method;
    require(method->code && method->code_size > 0 && strlen(method->name) < SIZE_MAX);
    copy.code = code;
    copy.code_size = sizeof code;
    if (method->format == JITUNWIND_EH_FRAME)
        ask_rules(JITUNWIND_ARCH_X64, copy);
    if (method->format == JITUNWIND_EH_FRAME && method->info_size % 2)
        return -EBADMSG;
    live_methods++;
    return 0;
}

int __wrap_jitunwind_unregister(const void *code)
{
    require(code && live_methods-- > 0);
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-definitions-in-headers)

static inline void read_in_two_parts(enum jitunwind_file_format format, const uint8_t *data,
                                     size_t size)
{
    char path[32];
    struct jitunwind_file *file;
    int descriptor = memfd_create("input", 0);
    size_t cut = size ? size * data[size - 1] / UINT8_MAX : 0;
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    require(jitunwind_file_open(format, path, &file) == 0);
    require(write(descriptor, data, cut) == (ssize_t)cut);
    int first = jitunwind_file_read(file);
    require(write(descriptor, data + cut, size - cut) == (ssize_t)(size - cut));
    int second = jitunwind_file_read(file);
    require(second >= 0 ? first >= 0 && live_methods <= first + second : second == -EBADMSG);
    jitunwind_file_close(file);
    require(live_methods == 0);
    close(descriptor);
}
