/* The declarations of jitunwind.h as released in 0.3.0. Programs were built against these, so this
 * file must never change. test_abi.py compares the current header and library with it. */
#include <stddef.h>
#include <stdint.h>
#define JITUNWIND_VERSION "0.3.0"
#define JITUNWIND_API __attribute__((visibility("default")))
JITUNWIND_API const char *jitunwind_version(void);
enum jitunwind_format {
    JITUNWIND_ANALYZE,
    JITUNWIND_ARM64_XDATA,
    JITUNWIND_X64_UNWIND_INFO,
    JITUNWIND_EH_FRAME,
};
struct jitunwind_method {
    size_t struct_size;
    const void *code;
    size_t code_size;
    enum jitunwind_format format;
    const void *info;
    size_t info_size;
    uint64_t info_address;
    uint64_t base;
    const char *name;
    uint64_t cookie;
    uint32_t flags;
};
struct jitunwind_table {
    size_t struct_size;
    const void *code;
    size_t code_size;
    enum jitunwind_format format;
    const void *entries;
    size_t entry_count;
    uint64_t base;
    const char *name;
    uint64_t cookie;
    uint32_t flags;
};
JITUNWIND_API int jitunwind_register(const struct jitunwind_method *method);
JITUNWIND_API int jitunwind_register_table(const struct jitunwind_table *table);
JITUNWIND_API int jitunwind_unregister(const void *code);
struct jitunwind_code {
    size_t struct_size;
    uint64_t start;
    uint64_t size;
    uint64_t cookie;
    size_t name_length;
    uint64_t function;
    uint64_t function_size;
};
JITUNWIND_API int jitunwind_lookup(const void *address, struct jitunwind_code *code, char *name,
                                   size_t name_size);
enum jitunwind_file_format {
    JITUNWIND_FILE_JITDUMP = 1,
    JITUNWIND_FILE_PERF_MAP,
};
struct jitunwind_file;
JITUNWIND_API int jitunwind_file_open(enum jitunwind_file_format format, const char *path,
                                      struct jitunwind_file **file);
JITUNWIND_API int jitunwind_file_read(struct jitunwind_file *file);
JITUNWIND_API void jitunwind_file_close(struct jitunwind_file *file);
JITUNWIND_API int jitunwind_backtrace(const void *ucontext, void **pcs, int max);
enum jitunwind_source {
    JITUNWIND_SOURCE_NONE,
    JITUNWIND_SOURCE_ARM64_XDATA,
    JITUNWIND_SOURCE_X64_UNWIND_INFO,
    JITUNWIND_SOURCE_EH_FRAME,
    JITUNWIND_SOURCE_ANALYSIS,
    JITUNWIND_SOURCE_SIGNAL_FRAME,
};
enum jitunwind_frame_flags {
    JITUNWIND_FRAME_EXACT_PC = 1 << 0,
    JITUNWIND_FRAME_GUESSED = 1 << 1,
    JITUNWIND_FRAME_REPAIRED = 1 << 2,
    JITUNWIND_FRAME_REGISTERED = 1 << 3,
};
struct jitunwind_frame {
    size_t struct_size;
    uint64_t pc;
    uint64_t sp;
    uint64_t function;
    uint64_t cookie;
    enum jitunwind_source source;
    uint32_t flags;
};
enum jitunwind_end {
    JITUNWIND_END_COMPLETE,
    JITUNWIND_END_TRUNCATED,
    JITUNWIND_END_NO_RULE,
    JITUNWIND_END_BAD_RETURN,
    JITUNWIND_END_BAD_STACK,
    JITUNWIND_END_UNKNOWN_REGISTER,
    JITUNWIND_END_BUSY,
};
enum jitunwind_register {
    JITUNWIND_ARM64_FP = 29,
    JITUNWIND_ARM64_LR = 30,
    JITUNWIND_ARM64_SP = 31,
    JITUNWIND_X64_RBP = 6,
    JITUNWIND_X64_RSP = 7,
    JITUNWIND_REGISTER_COUNT = 32,
    JITUNWIND_VECTOR_COUNT = 8,
};
struct jitunwind_registers {
    uint64_t pc;
    uint64_t known;
    uint64_t value[JITUNWIND_REGISTER_COUNT];
};
enum jitunwind_walk_flags {
    JITUNWIND_WALK_FROM_RETURN = 1 << 0,
    JITUNWIND_WALK_GUESS_FP = 1 << 1,
};
struct jitunwind_walk_options {
    size_t struct_size;
    const void *ucontext;
    const struct jitunwind_registers *registers;
    int (*read)(void *argument, uint64_t address, uint64_t *value);
    int (*on_frame)(void *argument, const struct jitunwind_frame *frame);
    void *argument;
    uint32_t max_frames;
    uint32_t flags;
};
JITUNWIND_API int jitunwind_walk(const struct jitunwind_walk_options *options);
JITUNWIND_API int jitunwind_pin_library(const void *address);
JITUNWIND_API const char *jitunwind_end_name(enum jitunwind_end end);
JITUNWIND_API const char *jitunwind_source_name(enum jitunwind_source source);
struct jitunwind_return {
    size_t struct_size;
    uint64_t slot;
    uint64_t callee_pc;
    uint64_t value;
    uint64_t sp;
    uint32_t follows_call;
};
typedef int jitunwind_repair_hook(void *argument, struct jitunwind_return *address);
JITUNWIND_API int jitunwind_set_repair_hook(jitunwind_repair_hook *hook, void *argument);
enum jitunwind_arch {
    JITUNWIND_ARCH_ARM64 = 1,
    JITUNWIND_ARCH_X64,
};
enum jitunwind_rule_flags {
    JITUNWIND_RULE_RETURN_SAVED = 1 << 0,
    JITUNWIND_RULE_INDIRECT = 1 << 1,
    JITUNWIND_RULE_SIGNAL = 1 << 2,
    JITUNWIND_RULE_OUTERMOST = 1 << 3,
    JITUNWIND_RULE_GUESSED = 1 << 4,
    JITUNWIND_RULE_TAIL_JUMP = 1 << 5,
    JITUNWIND_RULE_BUILDS_FRAME = 1 << 6,
};
struct jitunwind_rule {
    size_t struct_size;
    enum jitunwind_source source;
    uint32_t flags;
    uint32_t cfa_register;
    int32_t cfa_offset;
    uint32_t return_register;
    int32_t return_offset;
    uint32_t saved;
    uint32_t lost;
    int32_t offsets[JITUNWIND_REGISTER_COUNT];
    uint32_t saved_vectors;
    uint32_t lost_vectors;
    int32_t vector_offsets[JITUNWIND_VECTOR_COUNT];
};
struct jitunwind_rule_query {
    size_t struct_size;
    enum jitunwind_arch arch;
    const struct jitunwind_method *method;
    uint64_t code_address;
    size_t offset;
    uint32_t flags;
};
JITUNWIND_API int jitunwind_rule_at(const struct jitunwind_rule_query *query,
                                    struct jitunwind_rule *rule);
struct jitunwind_stats {
    size_t struct_size;
    uint64_t methods;
    uint64_t tables;
    uint64_t record_bytes;
    uint64_t cache_misses;
    uint64_t uncached_rules;
    uint64_t analysed_rules;
    uint64_t corrected_rules;
    uint64_t busy_walks;
};
JITUNWIND_API int jitunwind_get_stats(struct jitunwind_stats *stats);
