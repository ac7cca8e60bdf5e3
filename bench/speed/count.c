/* A QEMU plugin that prints how many instructions the emulated program ran, when each of its
 * processes ends. Debian ships no header for plugins, so the few functions that it needs are
 * declared here. */
#include <inttypes.h>
#include <stdio.h>

typedef void translation_callback(uint64_t id, void *block);
typedef void execution_callback(unsigned cpu, void *argument);
typedef void exit_callback(uint64_t id, void *argument);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translation_callback *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, execution_callback *callback, int flags,
                                          void *argument);
void qemu_plugin_register_atexit_cb(uint64_t id, exit_callback *callback, void *argument);
size_t qemu_plugin_tb_n_insns(const void *block);

int qemu_plugin_version = 1;
static uint64_t instructions;

static void on_execution(unsigned cpu, void *count)
{
    (void)cpu;
    instructions += (uintptr_t)count;
}

static void on_translation(uint64_t id, void *block)
{
    (void)id;
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, 0,
                                         (void *)qemu_plugin_tb_n_insns(block));
}

static void on_end(uint64_t id, void *unused)
{
    (void)id;
    (void)unused;
    (void)fprintf(stderr, "instructions %" PRIu64 "\n", instructions);
}

int qemu_plugin_install(uint64_t id)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_end, NULL);
    return 0;
}
