#include "profile/push/http.h"

#include "profile/model/labels.h"

#include <curl/curl.h>
#include <jitunwind.h>
#include <mbedtls/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#define TENANT_HEADER "X-Scope-OrgID"
#define PUSH_PATH "/push.v1.PusherService/Push"

enum { MOST_BODY_KEPT = 16384, SHORTEST_SECRET = 4 };

struct request {
    struct text address; /* the server's URL, without credentials */
    struct text headers; /* a list in the form of labels.h */
    struct text secrets; /* such a list too, whose values must not appear in a message */
    struct text answer;
};

static void add_secret(struct request *request, const char *secret)
{
    const char *last_word = strrchr(secret, ' ');
    labels_append(&request->secrets, "", last_word ? last_word + 1 : secret);
}

/* Adds a header, unless the request already has one of that name. */
static void add_header(struct request *request, const char *name, const char *value)
{
    for (struct label header = {0};
         label_next(request->headers.bytes, request->headers.length, &header);) {
        if (strcasecmp(header.name, name) == 0)
            return;
    }
    labels_append(&request->headers, name, value);
}

static void add_authorization(struct request *request, const char *scheme, const char *credentials)
{
    struct text value = {0};
    text_format(&value, "%s %s", scheme, credentials);
    add_header(request, "Authorization", text_string(&value));
    add_secret(request, credentials);
    request->headers.failed |= value.failed;
    text_free(&value);
}

/* A token is often copied together with the name of its scheme. */
static const char *without_scheme(const char *token)
{
    const char *rest = token + strspn(token, " ");
    if (strncasecmp(rest, "Bearer ", strlen("Bearer ")) == 0)
        rest += strlen("Bearer ");
    return rest + strspn(rest, " ");
}

static void add_basic(struct request *request, const char *user, const char *password)
{
    struct text pair = {0};
    text_format(&pair, "%s:%s", user, password);
    size_t size = 2 * pair.length + sizeof "====";
    unsigned char *encoded = pair.failed ? NULL : malloc(size);
    if (encoded &&
        mbedtls_base64_encode(encoded, size, &size, (unsigned char *)pair.bytes, pair.length) == 0)
        add_authorization(request, "Basic", (char *)encoded);
    else
        request->headers.failed = true;
    labels_append(&request->secrets, "", password);
    free(encoded);
    text_free(&pair);
}

static CURLUcode add_address(struct request *request, const char *given)
{
    CURLU *url = curl_url();
    char *user = NULL;
    char *password = NULL;
    char *plain = NULL;
    CURLUcode error = url ? curl_url_set(url, CURLUPART_URL, given, 0) : CURLUE_OUT_OF_MEMORY;
    if (!error && curl_url_get(url, CURLUPART_USER, &user, CURLU_URLDECODE) == CURLUE_OK) {
        curl_url_get(url, CURLUPART_PASSWORD, &password, CURLU_URLDECODE);
        add_basic(request, user, password ? password : "");
    }
    if (!error) {
        curl_url_set(url, CURLUPART_USER, NULL, 0);
        curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
        error = curl_url_get(url, CURLUPART_URL, &plain, 0);
    }
    if (!error)
        text_add_bytes(&request->address, plain, strlen(plain) - (*path_leaf(plain) == '\0'));
    curl_free(user);
    curl_free(password);
    curl_free(plain);
    curl_url_cleanup(url);
    return error;
}

/* A URL without a scheme gets https if there are any credentials, and otherwise http. The
 * application may supply credentials at any time, so this is decided for each request. */
static const char *scheme_to_add(const struct server *server)
{
    bool has_credentials =
        server->token.length || server->password.length || strchr(text_string(&server->url), '@');
    for (struct label header = {0};
         label_next(server->headers.bytes, server->headers.length, &header);)
        has_credentials |= strcasecmp(header.name, TENANT_HEADER) != 0;
    if (strstr(text_string(&server->url), "://"))
        return "";
    return has_credentials ? "https://" : "http://";
}

static CURLUcode prepare(struct request *request, const struct server *server)
{
    add_header(request, "Content-Type", "application/proto");
    for (struct label header = {0};
         label_next(server->headers.bytes, server->headers.length, &header);) {
        add_header(request, header.name, header.value);
        add_secret(request, header.value);
    }
    if (server->token.length)
        add_authorization(request, "Bearer", without_scheme(server->token.bytes));
    if (server->user.length && server->password.length)
        add_basic(request, server->user.bytes, server->password.bytes);
    if (server->tenant.length)
        add_header(request, TENANT_HEADER, server->tenant.bytes);
    add_header(request, "User-Agent", "jitunwind/" JITUNWIND_VERSION);
    add_header(request, "Expect", ""); /* some ingress proxies never answer 100-continue */
    struct text url = {0};
    text_format(&url, "%s%s", scheme_to_add(server), text_string(&server->url));
    CURLUcode error = url.failed ? CURLUE_OUT_OF_MEMORY : add_address(request, url.bytes);
    text_free(&url);
    return error;
}

static struct curl_slist *list_headers(const struct text *headers)
{
    struct curl_slist *list = NULL;
    for (struct label header = {0}; label_next(headers->bytes, headers->length, &header);) {
        struct text line = {0};
        text_format(&line, "%s: %s", header.name, header.value);
        struct curl_slist *longer =
            line.failed || headers->failed ? NULL : curl_slist_append(list, line.bytes);
        text_free(&line);
        if (!longer) {
            curl_slist_free_all(list);
            return NULL;
        }
        list = longer;
    }
    return list;
}

static const char *ca_file_of(const struct server *server)
{
    static const char *const usual[] = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem",
                                        "/etc/ssl/ca-bundle.pem"};
    if (server->ca_file.length)
        return server->ca_file.bytes;
    for (size_t i = 0; i < sizeof usual / sizeof *usual; i++) {
        if (access(usual[i], R_OK) == 0)
            return usual[i];
    }
    return usual[0];
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *argument)
{
    struct text *answer = argument;
    text_add_bytes(answer, bytes, size * count);
    /* Only the status matters, so a long response is not read to its end. */
    return answer->length < MOST_BODY_KEPT && !answer->failed ? size * count : CURL_WRITEFUNC_ERROR;
}

/* Opens libcurl's socket with close-on-exec, so that the application's children do not inherit
 * it. */
static curl_socket_t open_socket(void *unused, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)unused;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static void perform(CURL *curl, const struct server *server, struct request *request,
                    const struct text *body, struct http_result *result)
{
    char error[CURL_ERROR_SIZE] = "";
    struct text url = {0};
    struct curl_slist *headers = list_headers(&request->headers);
    text_format(&url, "%s" PUSH_PATH, text_string(&request->address));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text_string(body));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body->length);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &request->answer);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    bool is_ready =
        headers && !url.failed && !request->address.failed &&
        !curl_easy_setopt(curl, CURLOPT_URL, url.bytes) &&
        !curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file_of(server)) &&
        !curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, ca_file_of(server)) &&
        !curl_easy_setopt(curl, CURLOPT_PROXY, server->proxy.length ? server->proxy.bytes : NULL);
    CURLcode code = is_ready ? curl_easy_perform(curl) : CURLE_OUT_OF_MEMORY;
    /* A status means that the server has decided, even if the connection then failed. */
    curl_off_t pause = 0;
    if (is_ready) {
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &result->status);
        curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &pause);
    }
    result->retry_seconds = (long)pause;
    /* If libcurl cannot parse a proxy's address, its message quotes the address with any password.
     * So a message with an "@" is replaced by the generic one. */
    if (!result->status)
        text_add(&request->answer,
                 *error && !strchr(error, '@') ? error : curl_easy_strerror(code));
    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    text_free(&url);
}

/* Overwrites credentials in the response with asterisks, since a server may quote the request. */
static void hide_secrets(struct request *request)
{
    if (request->secrets.failed)
        text_truncate(&request->answer, 0);
    for (struct label secret = {0};
         label_next(request->secrets.bytes, request->secrets.length, &secret);) {
        size_t length = strlen(secret.value);
        char *at = length >= SHORTEST_SECRET ? request->answer.bytes : NULL;
        for (; at && (at = strstr(at, secret.value)); at += length)
            memset(at, '*', length);
    }
}

void http_post(void **connection, const struct server *server, const struct text *body,
               long timeout_milliseconds, struct http_result *result)
{
    struct request request = {0};
    *result = (struct http_result){0};
    CURLUcode error = prepare(&request, server);
    if (!*connection)
        *connection = curl_easy_init();
    CURL *curl = *connection;
    if (error || !curl) {
        text_add(&request.answer, error ? curl_url_strerror(error) : "libcurl did not start");
    } else {
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_milliseconds);
        perform(curl, server, &request, body, result);
    }
    hide_secrets(&request);
    const char *address = request.address.length ? request.address.bytes : "the server's address";
    if (result->status)
        (void)snprintf(result->message, sizeof result->message, "%s answered %ld: %s", address,
                       result->status, text_string(&request.answer));
    else
        (void)snprintf(result->message, sizeof result->message, "%s: %s", address,
                       text_string(&request.answer));
    text_free(&request.address);
    text_free(&request.headers);
    text_free(&request.secrets);
    text_free(&request.answer);
}
