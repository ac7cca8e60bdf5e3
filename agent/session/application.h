/* What the application tells the agent while it runs: labels for the whole process, the final names
 * of spans, and credentials for the server. Any thread may set these, even before a session starts.
 */
#pragma once

#include "profile/model/span_names.h"
#include "profile/model/window.h"
#include "profile/push/http.h"

#include <pthread.h>

struct application {
    pthread_mutex_t lock; /* over the rest */
    struct text labels;
    struct text series_labels;
    struct span_names renamed_spans;
    struct server credentials; /* only the user, the password and the token are set */
    bool has_new_credentials;
};

/* A value that is NULL or empty removes the label. */
void application_set_label(struct application *application, const char *name, const char *value);
/* Sets such a label, and also gives it to the whole of each profile that is sent to a server. */
void application_set_series_label(struct application *application, const char *name,
                                  const char *value);
/* Appends those labels to a list, in the form that a server accepts. */
void application_add_series_labels(struct application *application, struct text *list);

/* Renames a span after it was sampled. A request has no route at first, and a tracer may name an
 * activity only when it ends. */
void application_name_span(struct application *application, const char *id, const char *name);
/* If a span has been renamed in this window, puts its name in a list of labels. */
void application_relabel(struct application *application, const char *id, struct text *labels);
/* Gives a window's samples the new names. The window also lists the names, since the command may
 * hold earlier samples of the same spans. */
void application_rename_spans(struct application *application, struct window *window);

/* These replace the settings' credentials in later requests. NULL is the same as empty. */
void application_set_credentials(struct application *application, const char *user,
                                 const char *password, const char *token);
/* If there are new credentials, frees those in `credentials`, moves the new ones there and returns
 * true. */
bool application_take_credentials(struct application *application, struct server *credentials);
