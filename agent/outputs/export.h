/* Where profiles go: the server and the folder each period, the command twice a second, and the
 * output files in all. */
#pragma once

#include "profile/model/window.h"

/* Says now if a file could not be written. The settings are borrowed for good. */
void export_start(const struct settings *settings);
/* With a window that has closed. */
void export_window(const struct window *window);
/* Writes the output files, and gives the server a moment. More windows may follow. */
void export_flush(bool has_crashed);
void export_stop(void);
