/* Learning of the modules, methods and threads that no callback announces. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/settings/settings.h"

/* After an attach, on a thread of ours, once callbacks are on. The settings are borrowed for good.
 */
void catch_up(const struct settings *settings);
/* For the callbacks that say that a module or thread is going: catch_up may still be using it. */
void catch_up_wait(void);

/* No list has the dynamic methods, and only the main profiler hears of the methods that it has had
 * compiled again. After this call, such a method is registered when a sample is found in it. */
void catch_up_from_samples(const struct settings *settings);
void catch_up_at(uint64_t address);
/* In the callbacks for a dynamic method, before anything else. */
void catch_up_note_dynamic(clr_id function, bool is_going);
