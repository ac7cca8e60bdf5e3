#include "agent/runtimes/clr/async/async.h"

void async_init(struct clr *clr)
{
    (void)clr;
}
void async_note_core_library(struct clr *clr, clr_id module)
{
    (void)clr;
    (void)module;
}
void async_note_method(struct clr *clr, const char *name)
{
    (void)clr;
    (void)name;
}
void async_note_unload(struct clr *clr)
{
    (void)clr;
}
void async_note_suspended(struct clr *clr)
{
    (void)clr;
}
void async_note_resuming(struct clr *clr)
{
    (void)clr;
}
void async_trace(struct runtime *runtime, struct sample *sample,
                 const struct jitunwind_walk_options *options)
{
    (void)runtime;
    (void)sample;
    (void)options;
}
void async_name(struct runtime *runtime, const struct sample *sample, struct async_callers *callers)
{
    (void)runtime;
    (void)sample;
    (void)callers;
}
