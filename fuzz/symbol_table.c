/* Reads the input as an ELF file's symbol table, and looks up each of its symbols. */
#include "sources/symbol_table.h"
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct symbol_table table;
    int file = memfd_create("elf", 0);
    if (write(file, data, size) == (ssize_t)size && symbol_table_read(file, size, &table)) {
        for (size_t i = 0; i < table.count; i++) {
            uint64_t start = 0;
            const char *name = symbol_table_find(&table, table.symbols[i].st_value, &start);
            require(name && strlen(name) <= size && start == table.symbols[i].st_value);
        }
        free(table.symbols);
        free(table.names);
    }
    close(file);
    return 0;
}
