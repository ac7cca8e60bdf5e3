/* From a profile to the bodies of requests for Pyroscope's Push API, each within the server's
 * limits. push.proto has the messages. */
#pragma once

#include "profile/model/profile.h"

#include <push.pb-c.h>

/* Takes over a body's bytes. If memory ran out, the text has failed. */
typedef void request_taker(void *argument, struct text *body);

/* `series` is a list of the labels that say what the profile is. `shared` is a list of those that
 * every stack starts with, which are added to the series instead. So are those in `optional`, as
 * far as the server allows that many. Each request has one pprof, so that none is counted twice
 * after a retry. */
void push_profile(const struct profile *profile, struct text *series, const struct text *shared,
                  const struct text *optional, request_taker *take, void *argument);

/* Sets body to a request with a new id. */
void push_wrap(Push__LabelPair **labels, size_t count, const struct text *pprof, struct text *body);
