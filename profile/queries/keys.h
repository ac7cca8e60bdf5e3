/* The labels by which a user selects and groups samples. "thread" and "process" each stand for two
 * labels, a name and an id, unless the profile has a label that is called so. */
#pragma once

#include "profile/model/profile.h"

struct label_key {
    const char *name;
    const char *id; /* the label that tells apart those of one name, or NULL */
};

struct label_key key_resolve(const struct profile *profile, const char *typed);
/* Whether any sample has one of a key's labels. */
bool key_is_used(const struct profile *profile, struct label_key key);
/* Appends the names of a profile's labels, separated by commas. */
void key_add_names(struct text *names, const struct profile *profile);
/* Returns a label's value, or "" if the stack does not have the label or the name is NULL. */
const char *key_value(const struct stack *stack, const char *name);
