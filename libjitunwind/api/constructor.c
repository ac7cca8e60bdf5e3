/* Starts the library when it is loaded, so that the signal-safe calls need no initialisation.
 *
 * This file must hold nothing else. The jitunwind command is linked without it, and its first call
 * that is not signal-safe starts the library instead. */
#include "api/instance.h"

/* The priority runs it before the constructors of a program that links the library statically. */
__attribute__((constructor(101))) static void start_at_load(void)
{
    instance_start();
}
