/* Fuzzes the command's parser for the messages that agents send. */
#include "fuzz.h"

#include "cli/collect/merged.h"
#include "profile/formats/formats.h"

/* Two processes send the same bytes. Whatever the command accepts, it must be able to write. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct settings settings = {
        .kinds = KIND_BIT(PROFILE_KINDS) - 1, .hertz = 99, .wall_hertz = 11, .most_megabytes = 1};
    struct merged merged;
    struct snapshot snapshot;
    log_threshold = LOG_OFF;
    merged_start(&merged, &settings);
    for (pid_t pid = 0; pid < 2; pid++) {
        struct span bytes = {data, size};
        merged_take(&merged, (size_t)merged_add_process(&merged, pid), &bytes);
        require(bytes.size <= size);
    }
    merged_snapshot(&merged, &snapshot);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        struct text file = {0};
        format_folded(&snapshot.window.profiles[kind], &file);
        format_pprof(&snapshot.window.profiles[kind], &file);
        require(!file.failed);
        text_free(&file);
    }
    window_free(&snapshot.window);
    merged_free(&merged);
    return 0;
}
