/* Spans that are renamed after they were sampled. ASP.NET Core's tracers learn the route only when
 * a request ends. */
#pragma once

#include "profile/model/window.h"

/* From any thread, for a span whose mark is set. */
void spans_rename(const char *id, const char *name);

/* These two are for the worker. */

/* Gives the window's samples the new names. The window also lists them, since the command may hold
 * earlier samples of the same spans. */
void spans_apply(struct window *window);
/* At the end of a period. */
void spans_clear_marks(void);
