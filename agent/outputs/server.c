#include "agent/outputs/server.h"

#include "agent/outputs/ancestors.h"
#include "agent/outputs/sender.h"
#include "profile/model/labels.h"
#include "profile/model/limits.h"
#include "profile/push/push.h"

struct server_output {
    struct output output;
    struct session *session;
    struct sender *sender; /* NULL if it could not be started */
    bool has_parents_name; /* so it sends under SERVICE/ASSEMBLY */
};

static void add_service(const struct server_output *server, struct text *labels)
{
    struct runtime *runtime = server->session->runtime;
    const struct text *service = &server->session->settings->service;
    const char *application = runtime->application(runtime);
    struct text name = {0};
    application = application ? application : "dotnet";
    text_add(&name, service->length ? service->bytes : application);
    if (service->length && server->has_parents_name)
        text_format(&name, "/%s", application);
    text_add_bytes(labels, "service_name", sizeof "service_name");
    text_add_valid(labels, text_string(&name), LONGEST_LABEL_VALUE);
    text_add_bytes(labels, "", 1);
    labels->failed |= name.failed;
    text_free(&name);
}

static void add_series_labels(const struct server_output *server, struct text *labels,
                              const struct profile_type *type)
{
    labels_append(labels, "__name__", type->series);
    labels_append(labels, "__delta__", "false"); /* or allocations are taken as running totals */
    add_service(server, labels);
    labels_append(labels, "spy_name", "dotnetspy");
    labels_append(labels, "otel.scope.name", "jitunwind");
    labels_append(labels, "otel.scope.version", JITUNWIND_VERSION);
    labels_append(labels, "process.runtime.name", server->session->runtime->name);
    labels_append(labels, "process.runtime.version", server->session->runtime->version);
}

static void take_request(void *sender, struct text *body)
{
    sender_take(sender, body);
}

static void push_window(struct output *output, const struct window *window)
{
    struct server_output *server = (struct server_output *)output;
    const struct text *resource = &server->session->settings->resource;
    struct text optional = {0};
    application_add_series_labels(&server->session->agent->application, &optional);
    text_add_bytes(&optional, text_string(resource), resource->length);
    for (const struct profile *profile = window->profiles;
         profile < window->profiles + PROFILE_KINDS; profile++) {
        struct text labels = {0};
        if (profile->stacks.count > 0 && server->sender) {
            add_series_labels(server, &labels, profile->type);
            push_profile(profile, &labels, &window->options.labels, &optional, take_request,
                         server->sender);
        }
        limits_count(LIMIT_UNSENT, profile->stacks.count > 0 && !server->sender);
        text_free(&labels);
    }
    text_free(&optional);
}

static void flush(struct output *output, bool has_crashed)
{
    struct server_output *server = (struct server_output *)output;
    (void)has_crashed;
    if (server->sender)
        sender_flush(server->sender);
}

/* The sender goes on with what it has. */
static void destroy(struct output *output)
{
    free(output);
}

bool server_add(struct session *session)
{
    struct server_output *server = session_allocate(sizeof *server);
    if (!server)
        return false;
    server->output = (struct output){.write = push_window, .flush = flush, .destroy = destroy};
    server->session = session;
    server->has_parents_name = ancestor_has_variable(session->settings->service_variable);
    server->sender = sender_start(session->agent, session->settings);
    session_add_output(session, &server->output);
    return true;
}
