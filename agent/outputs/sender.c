#include "agent/outputs/sender.h"

#include "agent/outputs/ancestors.h"
#include "agent/session/own_threads.h"
#include "base/clock.h"
#include "base/random.h"
#include "profile/model/limits.h"
#include "profile/push/halve.h"
#include "profile/push/http.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (10 * SECOND)
#define LONGEST_ASKED_SECONDS 60
#define HURRIED_PAUSE (250 * MILLISECOND)
#define SHORTEST_FLUSH (250 * MILLISECOND)
#define LONGEST_FLUSH (1500 * MILLISECOND)
#define BETWEEN_COMPLAINTS (60 * SECOND)

enum { TIMEOUT_MILLISECONDS = 10000, LIFE_FOR_EACH_WAIT = 10 };
enum {
    REQUEST_TIMEOUT = 408,
    TOO_LARGE = 413,
    TOO_MANY = 429,
    INTERNAL_ERROR = 500,
    BAD_GATEWAY = 502,
    GATEWAY_TIMEOUT = 504
};

struct request {
    struct request *next;
    struct text body;
    unsigned internal_errors;
};

static const struct settings *settings;
static sem_t wake;
static sem_t emptied;
static atomic_bool is_hurried;
static atomic_bool has_failed; /* since the flush began */
static int64_t started_at;
static bool is_child;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over the rest */
static struct request *waiting; /* oldest first, without the one that is being sent */
static size_t waiting_bytes;
static unsigned unsent; /* with that one */
static struct server new_credentials;
static bool has_new_credentials;

/* With the lock. */
static void discard(struct request *request)
{
    text_free(&request->body);
    free(request);
    if (--unsent == 0 && is_hurried)
        sem_post(&emptied);
}

/* With the lock. */
static struct request *take_oldest(void)
{
    struct request *request = waiting;
    if (request) {
        waiting = request->next;
        waiting_bytes -= request->body.length;
    }
    return request;
}

void sender_take(struct text *body)
{
    struct request *request = body->failed || !settings ? NULL : malloc(sizeof *request);
    if (!request) {
        text_free(body);
        limits_count(LIMIT_UNSENT, 1);
        if (settings)
            LOG_ONCE(LOG_WARN, "out of memory: some profiles are not sent");
        return;
    }
    *request = (struct request){.body = *body};
    *body = (struct text){0};
    pthread_mutex_lock(&lock);
    unsent++;
    while (waiting && waiting_bytes + request->body.length > (size_t)settings->queue_megabytes
                                                                 << 20) {
        discard(take_oldest());
        limits_count(LIMIT_UNSENT, 1);
        LOG_ONCE(LOG_WARN, "JITUNWIND_QUEUE_MEGABYTES is reached; dropping the oldest profiles");
    }
    struct request **end = &waiting;
    while (*end)
        end = &(*end)->next;
    *end = request;
    waiting_bytes += request->body.length;
    pthread_mutex_unlock(&lock);
    sem_post(&wake);
}

/* A 500 may mean a profile that the server cannot read, so it gets one more try only. */
static bool may_retry(struct request *request, long status)
{
    return status == 0 || status == REQUEST_TIMEOUT || status == TOO_MANY ||
           (status >= BAD_GATEWAY && status <= GATEWAY_TIMEOUT) ||
           (status == INTERNAL_ERROR && request->internal_errors++ == 0);
}

/* Once a minute for each kind of failure. */
static void complain(const struct http_result *result, bool will_retry)
{
    static struct {
        long status;
        int64_t until;
    } recent[8];
    int64_t time = now(CLOCK_MONOTONIC);
    size_t place = SIZE_MAX;
    for (size_t i = 0; i < sizeof recent / sizeof *recent; i++) {
        if (recent[i].until <= time)
            place = i;
        else if (recent[i].status == result->status)
            return;
    }
    if (place == SIZE_MAX)
        return;
    recent[place].status = result->status;
    recent[place].until = time + BETWEEN_COMPLAINTS;
    if (will_retry)
        log_line(LOG_WARN, "will try a profile again: %s", result->message);
    else
        log_line(LOG_ERROR, "dropped a profile: %s", result->message);
}

static void pause_for(int64_t nanoseconds)
{
    int64_t start = now(CLOCK_MONOTONIC);
    for (int64_t left;
         (left = start + (is_hurried ? HURRIED_PAUSE : nanoseconds) - now(CLOCK_MONOTONIC)) > 0;)
        wait_for(&wake, left);
}

static void free_credentials(struct server *server)
{
    text_free(&server->user);
    text_free(&server->password);
    text_free(&server->token);
}

static struct server current_server(void)
{
    static struct server credentials;
    static bool has_credentials;
    struct server server = settings->server;
    pthread_mutex_lock(&lock);
    if (has_new_credentials) {
        free_credentials(&credentials);
        credentials = new_credentials;
        new_credentials = (struct server){0};
        has_new_credentials = false;
        has_credentials = true;
    }
    pthread_mutex_unlock(&lock);
    if (has_credentials) {
        server.user = credentials.user;
        server.password = credentials.password;
        server.token = credentials.token;
    }
    return server;
}

static bool put_back_halves(const struct request *request)
{
    struct text bodies[2] = {0};
    struct request *first = malloc(sizeof *first);
    struct request *second = malloc(sizeof *second);
    if (!first || !second || !halve_request(&request->body, bodies)) {
        free(first);
        free(second);
        text_free(&bodies[0]);
        text_free(&bodies[1]);
        return false;
    }
    pthread_mutex_lock(&lock);
    *second = (struct request){.next = waiting, .body = bodies[1]};
    *first = (struct request){.next = second, .body = bodies[0]};
    waiting = first;
    waiting_bytes += bodies[0].length + bodies[1].length;
    unsent += 2;
    pthread_mutex_unlock(&lock);
    return true;
}

static void deliver(struct request *request)
{
    for (int64_t pause = FIRST_PAUSE;;
         pause = 2 * pause < LONGEST_PAUSE ? 2 * pause : LONGEST_PAUSE) {
        const struct server server = current_server();
        struct http_result result;
        static void *connection;
        http_post(&connection, &server, &request->body, TIMEOUT_MILLISECONDS, &result);
        if (http_succeeded(&result) || (result.status == TOO_LARGE && put_back_halves(request)))
            return;
        bool will_retry = may_retry(request, result.status);
        limits_count(LIMIT_UNSENT, !will_retry);
        complain(&result, will_retry);
        if (!will_retry)
            return;
        has_failed = true;
        if (is_hurried)
            sem_post(&emptied);
        long asked = result.retry_seconds < LONGEST_ASKED_SECONDS ? result.retry_seconds
                                                                  : LONGEST_ASKED_SECONDS;
        /* With jitter, or a fleet would come back all at once. */
        pause_for(asked * SECOND + (int64_t)((double)pause * (1 + random_fraction()) / 2));
    }
}

static void send_all(void)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        struct request *request = take_oldest();
        pthread_mutex_unlock(&lock);
        if (!request) {
            sem_wait(&wake);
            continue;
        }
        deliver(request);
        pthread_mutex_lock(&lock);
        discard(request);
        pthread_mutex_unlock(&lock);
    }
}

void sender_start(const struct settings *given)
{
    sem_init(&wake, 0, 0);
    sem_init(&emptied, 0, 0);
    settings = given;
    started_at = now(CLOCK_MONOTONIC);
    is_child =
        lineage_inherited("JITUNWIND_SERVER") || lineage_inherited("PYROSCOPE_SERVER_ADDRESS");
    int error = thread_start(THREAD_SENDER, send_all);
    if (error) {
        settings = NULL;
        log_line(LOG_ERROR, "not sending profiles: cannot start a thread: %s", strerror(error));
    }
}

static unsigned count_unsent(void)
{
    pthread_mutex_lock(&lock);
    unsigned count = unsent;
    pthread_mutex_unlock(&lock);
    return count;
}

static int64_t within(int64_t time, int64_t least, int64_t most)
{
    return time < least ? least : time > most ? most : time;
}

/* Once a request has failed, the wait is at most a tenth of the time that the process has run.
 * Until then it is LONGEST_FLUSH. A child's parent may be waiting for it, so a child waits only
 * that tenth, or SHORTEST_FLUSH if that is longer. */
void sender_flush(void)
{
    static bool has_waited_in_vain;
    if (!settings)
        return;
    int64_t start = now(CLOCK_MONOTONIC);
    int64_t most = has_waited_in_vain ? SHORTEST_FLUSH : LONGEST_FLUSH;
    int64_t share = within((start - started_at) / LIFE_FOR_EACH_WAIT, 0, most);
    int64_t patience = is_child ? within(share, SHORTEST_FLUSH, most) : most;
    has_failed = false;
    is_hurried = true;
    sem_post(&wake);
    while (count_unsent() &&
           wait_for(&emptied, start + (has_failed ? share : patience) - now(CLOCK_MONOTONIC)))
        continue;
    is_hurried = false;
    unsigned left = count_unsent();
    has_waited_in_vain = left > 0;
    if (left)
        log_line(LOG_ERROR, "the server has not taken the last %u profiles; not waiting any longer",
                 left);
}

void sender_authenticate(const char *user, const char *password, const char *token)
{
    if (is_forked_child)
        return;
    if (token && !is_one_line(token)) {
        LOG_ONCE(LOG_WARN, "a token from the application has a control character; ignoring it");
        return;
    }
    pthread_mutex_lock(&lock);
    free_credentials(&new_credentials);
    text_add(&new_credentials.user, user ? user : "");
    text_add(&new_credentials.password, password ? password : "");
    text_add(&new_credentials.token, token ? token : "");
    has_new_credentials = true;
    pthread_mutex_unlock(&lock);
}
