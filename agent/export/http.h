/* One request to a Pyroscope server, through libcurl. For one thread at a time, with SIGPIPE
 * blocked or ignored. The connection is kept for the next. */
#pragma once

#include "settings.h"

enum { LONGEST_HTTP_MESSAGE = 600 };

struct http_result {
    long status;        /* 0 if no answer came */
    long retry_seconds; /* if the server asked for a pause */
    /* Unless it succeeded: the address, and the error or the start of the body. No secret. */
    char message[LONGEST_HTTP_MESSAGE];
};

void http_post(const struct server *server, const struct text *body, long timeout_milliseconds,
               struct http_result *result);

static inline bool http_succeeded(const struct http_result *result)
{
    return result->status >= 200 && result->status < 300;
}
