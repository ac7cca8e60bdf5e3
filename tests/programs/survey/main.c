/* Usage: survey CHECK STRIDE LIBRARY...
 * Runs one of the checks in survey.h on every function of each library. It prints each failure, and
 * then how many places it checked and skipped in each library. */
#include "survey.h"

#include "analysis/decoder.h"
#include "host.h"
#include "os/scratch.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT_OFFSET = 8, TABLE_OFFSET = 12, FIRST_LIBRARY = 3 };

static void (*check)(struct surveyed *function);

void fail_at(struct surveyed *function, uint64_t address, const char *what)
{
    function->failed++;
    printf("%s+%#" PRIx64 " in %#" PRIx64 ": %s\n", function->library, address - function->bias,
           function->fde.start - function->bias, what);
}

struct instruction instruction_at(const struct surveyed *function, uint64_t address)
{
    struct instruction instruction;
    uint64_t left = function->fde.end - address;
    decode_with_capstone(HOST_ARCH, memory_at(address),
                         left < LONGEST_INSTRUCTION ? left : LONGEST_INSTRUCTION, &instruction);
    if (HOST_ARCH->fixed_length)
        instruction.length = HOST_ARCH->fixed_length;
    return instruction;
}

static void run_check(void *function)
{
    check(function);
}

/* Checks every function that the library's .eh_frame_hdr lists. */
static void survey(struct surveyed *function, uint64_t header)
{
    const uint32_t count = *(const uint32_t *)memory_at(header + COUNT_OFFSET);
    const struct fde_index_entry *entries = memory_at(header + TABLE_OFFSET);
    for (uint32_t i = 0; i < count; i++) {
        struct budget budget = BUDGET_UNLIMITED;
        struct reader memory = reader_over_process(NULL, &budget);
        uint64_t start = header + (uint64_t)entries[i].start;
        static struct elf_module module;
        static struct windows windows;
        if (!range_holds(module.code, start) && !module_find(&memory, start, &module))
            continue;
        windows_clear(&windows);
        function->code = function->info = reader_over_process(&windows, &budget);
        reader_trust(&function->code, module.code.start, module.code.size);
        reader_trust(&function->info, module.info.start, module.info.size);
        if (!fde_open(&function->info, header + (uint64_t)entries[i].fde, &function->fde) ||
            function->fde.start != start)
            fail_at(function, start, "the FDE is not read as the linker read it");
        else if (!scratch_run(run_check, function))
            abort();
    }
}

static int find_header(struct dl_phdr_info *object, size_t size, void *bias_then_header)
{
    uint64_t *value = bias_then_header;
    (void)size;
    for (unsigned i = 0; object->dlpi_addr == *value && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME) {
            *value += object->dlpi_phdr[i].p_vaddr;
            return 1;
        }
    }
    return 0;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*check)(struct surveyed *function);
    } checks[] = {{"cfi", check_cfi},
                  {"decoder", check_decoder},
                  {"call-sites", check_call_sites},
                  {"data-stands", check_data_stands}};
    for (size_t i = 0; count > FIRST_LIBRARY && i < sizeof checks / sizeof *checks; i++) {
        if (strcmp(arguments[1], checks[i].name) == 0)
            check = checks[i].check;
    }
    for (int i = FIRST_LIBRARY; check && i < count; i++) {
        struct link_map *link;
        void *library = dlopen(arguments[i], RTLD_LAZY);
        if (!library || dlinfo(library, RTLD_DI_LINKMAP, &link) != 0) {
            (void)fprintf(stderr, "%s\n", dlerror());
            return EXIT_FAILURE;
        }
        uint64_t header = link->l_addr;
        struct surveyed function = {.library = basename(arguments[i]),
                                    .bias = link->l_addr,
                                    .stride = (unsigned)strtoul(arguments[2], NULL, 10)};
        if (dl_iterate_phdr(find_header, &header))
            survey(&function, header);
        printf("%s: %" PRIu64 " checked, %" PRIu64 " passed over, %" PRIu64 " failed\n",
               function.library, function.checked, function.passed_over, function.failed);
    }
    return check ? EXIT_SUCCESS : EXIT_FAILURE;
}
