#include "agent/runtimes/clr/source/source.h"

uint32_t source_locate(struct clr *clr, struct catalog *catalog, struct sampled_code *code)
{
    (void)clr;
    (void)catalog;
    (void)code;
    return 0;
}

void source_forget(struct clr *clr)
{
    (void)clr;
}
