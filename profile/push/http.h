/* Sends one push request to a Pyroscope server, through libcurl. Only one thread may use it at a
 * time, and that thread must have SIGPIPE blocked or ignored. */
#pragma once

#include "base/text.h"

enum { LONGEST_HTTP_MESSAGE = 600 };

/* Every field but ca_file may hold a secret. An empty text means that the field is not set. */
struct server {
    struct text url; /* has a scheme only if the user gave one, and no trailing slash */
    struct text user;
    struct text password;
    struct text token;
    struct text tenant;
    struct text headers; /* a list in the form of labels.h */
    struct text proxy;
    struct text ca_file;
};

struct http_result {
    long status;        /* the HTTP status, or 0 if no response came */
    long retry_seconds; /* from the Retry-After header, or 0 */
    /* For a failed request: the address, and the error or the start of the response. Secrets have
     * been removed. */
    char message[LONGEST_HTTP_MESSAGE];
};

/* `*connection` starts as NULL. The caller keeps it, so that later requests reuse the
 * connection. */
void http_post(void **connection, const struct server *server, const struct text *body,
               long timeout_milliseconds, struct http_result *result);

static inline bool http_succeeded(const struct http_result *result)
{
    return result->status >= 200 && result->status < 300;
}
