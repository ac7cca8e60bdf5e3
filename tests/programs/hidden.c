/* A library that stands for another profiler in the process. It links the drop-in statically, with
 * its symbols hidden. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <stddef.h>

__attribute__((visibility("default"))) void hidden_name(const void *code, char *name, size_t size)
{
    unw_get_proc_name_by_ip(unw_local_addr_space, (unw_word_t)code, name, size, NULL, NULL);
}
