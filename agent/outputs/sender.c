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
#define BETWEEN_THROTTLED (100 * MILLISECOND)
#define SHORTEST_FLUSH (250 * MILLISECOND)
#define LONGEST_FLUSH (1500 * MILLISECOND)
#define BETWEEN_COMPLAINTS (60 * SECOND)

enum { TIMEOUT_MILLISECONDS = 10000, LIFE_FOR_EACH_WAIT = 10 };
enum { THROTTLES_BEFORE_SPLIT = 3, SMALLEST_SPLIT = 16 << 10 };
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
    int64_t made_at;
    unsigned internal_errors;
    int64_t backoff; /* the latest pause, without its random part; 0 at first */
    /* These are about answers of 429. Times are by the monotonic clock. */
    unsigned throttles;
    int64_t throttled_at;
    int64_t retry_at;
};

struct sender {
    const struct settings *settings;
    struct application *application;
    struct health *health;
    sem_t wake;
    sem_t emptied;
    atomic_bool is_hurried;
    atomic_bool has_failed; /* since the flush began */
    int64_t started_at;
    bool is_child;
    bool has_waited_in_vain;

    /* These are the sending thread's alone. */
    void *connection;
    struct text url;           /* a copy, since the application may change the setting */
    struct server credentials; /* the latest from the application */
    bool has_credentials;
    int64_t accepted_at; /* of any request, the latest time */
    int64_t throttled_at;
    struct {
        long status;
        int64_t until;
    } recent[8]; /* the failures that have been logged lately */

    pthread_mutex_t lock;    /* over the rest */
    struct request *waiting; /* oldest first, without the one that is being sent */
    size_t waiting_bytes;
    unsigned unsent; /* with that one */
};

static int64_t within(int64_t time, int64_t least, int64_t most)
{
    return time < least ? least : time > most ? most : time;
}

/* The caller holds the lock. */
static void discard(struct sender *sender, struct request *request)
{
    text_free(&request->body);
    free(request);
    if (--sender->unsent == 0 && sender->is_hurried)
        sem_post(&sender->emptied);
}

/* The caller holds the lock. */
static struct request *take_out(struct sender *sender, struct request **link)
{
    struct request *request = *link;
    *link = request->next;
    sender->waiting_bytes -= request->body.length;
    return request;
}

/* The caller holds the lock. */
static void put_in_order(struct sender *sender, struct request *request)
{
    struct request **link = &sender->waiting;
    while (*link && (*link)->made_at <= request->made_at)
        link = &(*link)->next;
    request->next = *link;
    *link = request;
    sender->waiting_bytes += request->body.length;
}

void sender_take(struct sender *sender, struct text *body)
{
    struct request *request = body->failed ? NULL : malloc(sizeof *request);
    if (!request) {
        text_free(body);
        limits_count(LIMIT_UNSENT, 1);
        LOG_ONCE(LOG_WARN, "out of memory: some profiles are not sent");
        return;
    }
    *request = (struct request){.body = *body, .made_at = now(CLOCK_MONOTONIC)};
    *body = (struct text){0};
    pthread_mutex_lock(&sender->lock);
    sender->unsent++;
    while (sender->waiting && sender->waiting_bytes + request->body.length >
                                  (size_t)sender->settings->queue_megabytes << 20) {
        discard(sender, take_out(sender, &sender->waiting));
        limits_count(LIMIT_UNSENT, 1);
        LOG_ONCE(LOG_WARN, "JITUNWIND_QUEUE_MEGABYTES is reached; dropping the oldest profiles");
    }
    put_in_order(sender, request);
    pthread_mutex_unlock(&sender->lock);
    sem_post(&sender->wake);
}

/* A 500 may mean a profile that the server cannot read, so it gets one more try only. */
static bool may_retry(struct request *request, long status)
{
    return status == 0 || status == REQUEST_TIMEOUT || status == TOO_MANY ||
           (status >= BAD_GATEWAY && status <= GATEWAY_TIMEOUT) ||
           (status == INTERNAL_ERROR && request->internal_errors++ == 0);
}

/* Logs each kind of failure once a minute. */
static void complain(struct sender *sender, const struct http_result *result, bool will_retry)
{
    int64_t time = now(CLOCK_MONOTONIC);
    size_t place = SIZE_MAX;
    for (size_t i = 0; i < sizeof sender->recent / sizeof *sender->recent; i++) {
        if (sender->recent[i].until <= time)
            place = i;
        else if (sender->recent[i].status == result->status)
            return;
    }
    if (place == SIZE_MAX)
        return;
    sender->recent[place].status = result->status;
    sender->recent[place].until = time + BETWEEN_COMPLAINTS;
    if (will_retry)
        log_line(LOG_WARN, "will try a profile again: %s", result->message);
    else
        log_line(LOG_ERROR, "dropped a profile: %s", result->message);
}

static void pause_for(struct sender *sender, int64_t nanoseconds)
{
    int64_t start = now(CLOCK_MONOTONIC);
    for (int64_t left; (left = start + (sender->is_hurried ? HURRIED_PAUSE : nanoseconds) -
                               now(CLOCK_MONOTONIC)) > 0;)
        wait_for(&sender->wake, left);
}

static struct server current_server(struct sender *sender)
{
    pthread_mutex_lock(&sender->application->lock);
    struct server server = sender->settings->server;
    text_free(&sender->url);
    text_add(&sender->url, text_string(&server.url));
    pthread_mutex_unlock(&sender->application->lock);
    server.url = sender->url;
    sender->has_credentials |=
        application_take_credentials(sender->application, &sender->credentials);
    if (sender->has_credentials) {
        server.user = sender->credentials.user;
        server.password = sender->credentials.password;
        server.token = sender->credentials.token;
    }
    return server;
}

/* Puts two halves of a request that was too large in its place in the queue. */
static bool put_back_halves(struct sender *sender, const struct request *request)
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
    pthread_mutex_lock(&sender->lock);
    *first = (struct request){.body = bodies[0], .made_at = request->made_at};
    *second = (struct request){.body = bodies[1], .made_at = request->made_at};
    put_in_order(sender, first);
    put_in_order(sender, second);
    sender->unsent += 2;
    pthread_mutex_unlock(&sender->lock);
    return true;
}

/* A request that is over the server's burst is throttled for ever, while smaller ones pass. */
static bool is_too_large(const struct sender *sender, const struct request *request, long status)
{
    return status == TOO_LARGE ||
           (status == TOO_MANY && request->throttles >= THROTTLES_BEFORE_SPLIT &&
            sender->accepted_at > request->throttled_at && request->body.length > SMALLEST_SPLIT);
}

/* The pause is partly random, or a whole fleet would come back at once. */
static int64_t next_pause(struct request *request, const struct http_result *result)
{
    request->backoff = within(2 * request->backoff, FIRST_PAUSE, LONGEST_PAUSE);
    return within(result->retry_seconds, 0, LONGEST_ASKED_SECONDS) * SECOND +
           (int64_t)((double)request->backoff * (1 + random_fraction()) / 2);
}

/* Tries until the request is done with, so that the others wait out an outage in order. It returns
 * false if the request was throttled instead, and must step aside for them. */
static bool deliver(struct sender *sender, struct request *request)
{
    for (;;) {
        const struct server server = current_server(sender);
        struct http_result result;
        http_post(&sender->connection, &server, &request->body, TIMEOUT_MILLISECONDS, &result);
        health_note_upload(sender->health, &result);
        if (http_succeeded(&result)) {
            sender->accepted_at = now(CLOCK_MONOTONIC);
            return true;
        }
        if (is_too_large(sender, request, result.status) && put_back_halves(sender, request))
            return true;
        bool will_retry = may_retry(request, result.status);
        limits_count(LIMIT_UNSENT, !will_retry);
        complain(sender, &result, will_retry);
        if (!will_retry)
            return true;
        sender->has_failed = true;
        if (sender->is_hurried)
            sem_post(&sender->emptied);
        if (result.status == TOO_MANY) {
            request->throttles++;
            sender->throttled_at = request->throttled_at = now(CLOCK_MONOTONIC);
            request->retry_at = request->throttled_at + next_pause(request, &result);
            return false;
        }
        pause_for(sender, next_pause(request, &result));
    }
}

/* Requests that were throttled are also kept apart, so that a long queue does not flood the server.
 */
static int64_t time_due(const struct sender *sender, const struct request *request)
{
    int64_t own = sender->is_hurried ? request->throttled_at + HURRIED_PAUSE : request->retry_at;
    return request->throttles ? within(own, sender->throttled_at + BETWEEN_THROTTLED, INT64_MAX)
                              : 0;
}

/* Waits for a request to be due, and takes the oldest such. */
static struct request *take_next(struct sender *sender)
{
    for (;;) {
        struct request *request = NULL;
        int64_t time = now(CLOCK_MONOTONIC);
        int64_t soonest = INT64_MAX;
        pthread_mutex_lock(&sender->lock);
        for (struct request **link = &sender->waiting; *link; link = &(*link)->next) {
            soonest = within(time_due(sender, *link), 0, soonest);
            if (soonest <= time) {
                request = take_out(sender, link);
                break;
            }
        }
        pthread_mutex_unlock(&sender->lock);
        if (request)
            return request;
        if (soonest == INT64_MAX)
            sem_wait(&sender->wake);
        else
            wait_for(&sender->wake, soonest - time);
    }
}

static void send_all(void *argument)
{
    struct sender *sender = argument;
    for (;;) {
        struct request *request = take_next(sender);
        bool is_done = deliver(sender, request);
        pthread_mutex_lock(&sender->lock);
        (is_done ? discard : put_in_order)(sender, request);
        pthread_mutex_unlock(&sender->lock);
    }
}

static unsigned count_unsent(struct sender *sender)
{
    pthread_mutex_lock(&sender->lock);
    unsigned count = sender->unsent;
    pthread_mutex_unlock(&sender->lock);
    return count;
}

/* Once a request has failed, the wait is at most a tenth of the time that the process has run.
 * Until then it is LONGEST_FLUSH. A child's parent may be waiting for it, so a child waits only
 * that tenth, or SHORTEST_FLUSH if that is longer. */
void sender_flush(struct sender *sender)
{
    int64_t start = now(CLOCK_MONOTONIC);
    int64_t most = sender->has_waited_in_vain ? SHORTEST_FLUSH : LONGEST_FLUSH;
    int64_t share = within((start - sender->started_at) / LIFE_FOR_EACH_WAIT, 0, most);
    int64_t patience = sender->is_child ? within(share, SHORTEST_FLUSH, most) : most;
    sender->has_failed = false;
    sender->is_hurried = true;
    sem_post(&sender->wake);
    while (count_unsent(sender) &&
           wait_for(&sender->emptied,
                    start + (sender->has_failed ? share : patience) - now(CLOCK_MONOTONIC)))
        continue;
    sender->is_hurried = false;
    unsigned left = count_unsent(sender);
    sender->has_waited_in_vain = left > 0;
    if (left)
        log_line(LOG_ERROR, "the server has not taken the last %u profiles; not waiting any longer",
                 left);
}

struct sender *sender_start(struct agent *agent, const struct settings *settings)
{
    struct sender *sender = session_allocate(sizeof *sender);
    if (!sender)
        return NULL;
    sender->settings = settings;
    sender->application = &agent->application;
    sender->health = &agent->health;
    sender->started_at = now(CLOCK_MONOTONIC);
    sender->is_child = ancestor_has_variable("JITUNWIND_SERVER") ||
                       ancestor_has_variable("PYROSCOPE_SERVER_ADDRESS");
    sem_init(&sender->wake, 0, 0);
    sem_init(&sender->emptied, 0, 0);
    pthread_mutex_init(&sender->lock, NULL);
    int error = own_thread_start(&agent->threads, THREAD_SENDER, send_all, sender);
    if (!error)
        return sender;
    log_line(LOG_ERROR, "not sending profiles: cannot start a thread: %s", strerror(error));
    free(sender);
    return NULL;
}
