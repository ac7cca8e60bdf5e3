#include "agent/session/application.h"

#include "base/log.h"
#include "profile/model/labels.h"
#include "profile/model/limits.h"

enum { MOST_LABEL_BYTES = MOST_LABELS * LONGEST_LABEL_VALUE };

void application_set_label(struct application *application, const char *name, const char *value)
{
    if (!name)
        return;
    pthread_mutex_lock(&application->lock);
    labels_replace(&application->labels, name, value);
    if (application->labels.length > MOST_LABEL_BYTES) {
        labels_replace(&application->labels, name, NULL);
        limits_count(LIMIT_LABELS, 1);
        LOG_ONCE(LOG_WARN, "the process's labels are over %d bytes; leaving out %s",
                 MOST_LABEL_BYTES, name);
    }
    pthread_mutex_unlock(&application->lock);
}

void application_set_series_label(struct application *application, const char *name,
                                  const char *value)
{
    application_set_label(application, name, value);
    pthread_mutex_lock(&application->lock);
    if (name)
        labels_replace(&application->series_labels, name, value);
    pthread_mutex_unlock(&application->lock);
}

void application_add_series_labels(struct application *application, struct text *list)
{
    const struct text *labels = &application->series_labels;
    pthread_mutex_lock(&application->lock);
    for (struct label label = {0}; label_next(labels->bytes, labels->length, &label);)
        labels_add(list, label.name, label.value);
    pthread_mutex_unlock(&application->lock);
}

void application_name_span(struct application *application, const char *id, const char *name)
{
    struct text valid = {0};
    text_add_valid(&valid, name, LONGEST_LABEL_VALUE);
    pthread_mutex_lock(&application->lock);
    if (valid.length > 0)
        span_names_add(&application->renamed_spans, id, valid.bytes);
    pthread_mutex_unlock(&application->lock);
    text_free(&valid);
}

void application_relabel(struct application *application, const char *id, struct text *labels)
{
    pthread_mutex_lock(&application->lock);
    const char *name = span_names_find(&application->renamed_spans, id);
    if (name)
        labels_replace(labels, "span_name", name);
    pthread_mutex_unlock(&application->lock);
}

void application_rename_spans(struct application *application, struct window *window)
{
    pthread_mutex_lock(&application->lock);
    struct span_names names = application->renamed_spans;
    application->renamed_spans = (struct span_names){0};
    pthread_mutex_unlock(&application->lock);
    span_names_apply(&names, window->profiles, PROFILE_KINDS);
    span_names_list(&names, &window->span_names);
    span_names_free(&names);
}

static void free_credentials(struct server *server)
{
    text_free(&server->user);
    text_free(&server->password);
    text_free(&server->token);
}

void application_set_credentials(struct application *application, const char *user,
                                 const char *password, const char *token)
{
    struct server *credentials = &application->credentials;
    if (token && !is_one_line(token)) {
        LOG_ONCE(LOG_WARN, "a token from the application has a control character; ignoring it");
        return;
    }
    pthread_mutex_lock(&application->lock);
    free_credentials(credentials);
    text_add(&credentials->user, user ? user : "");
    text_add(&credentials->password, password ? password : "");
    text_add(&credentials->token, token ? token : "");
    application->has_new_credentials = true;
    pthread_mutex_unlock(&application->lock);
}

bool application_take_credentials(struct application *application, struct server *credentials)
{
    pthread_mutex_lock(&application->lock);
    bool is_new = application->has_new_credentials;
    if (is_new) {
        free_credentials(credentials);
        *credentials = application->credentials;
        application->credentials = (struct server){0};
        application->has_new_credentials = false;
    }
    pthread_mutex_unlock(&application->lock);
    return is_new;
}
