/* After an attach: learning of the modules, methods and threads that no callback will announce. */
#pragma once

#include "clr/com.h"
#include "settings.h"

/* On a thread of ours, once callbacks are on. The settings are borrowed for good. */
void catch_up(const struct settings *settings);
/* For the callbacks that say that a module or thread is going: catch_up may still be using it. */
void catch_up_wait(void);

/* No list has the dynamic methods, so each is registered when a sample is found in it. This does
 * nothing unless there was an attach. */
void catch_up_dynamic_at(uint64_t address);
/* In the callbacks for a dynamic method, before anything else. */
void catch_up_note_dynamic(clr_id function, bool is_going);
