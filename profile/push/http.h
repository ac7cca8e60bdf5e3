/* One request to a Pyroscope server, through libcurl. For one thread at a time, with SIGPIPE
 * blocked or ignored. */
#pragma once

#include "base/text.h"

enum { LONGEST_HTTP_MESSAGE = 600 };

/* All but ca_file may hold secrets. An empty text is not set. */
struct server {
    struct text url; /* with a scheme only if one was given, and no slash at the end */
    struct text user;
    struct text password;
    struct text token;
    struct text tenant;
    struct text headers; /* a list, as of labels */
    struct text proxy;
    struct text ca_file;
};

struct http_result {
    long status;        /* 0 if no answer came */
    long retry_seconds; /* if the server asked for a pause */
    /* Unless it succeeded: the address, and the error or the start of the body. No secret. */
    char message[LONGEST_HTTP_MESSAGE];
};

/* `connection` starts as NULL, and is kept for the next request. */
void http_post(void **connection, const struct server *server, const struct text *body,
               long timeout_milliseconds, struct http_result *result);

static inline bool http_succeeded(const struct http_result *result)
{
    return result->status >= 200 && result->status < 300;
}
