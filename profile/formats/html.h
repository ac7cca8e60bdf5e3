/* Writes the page: one HTML file that holds its profiles and loads nothing. */
#pragma once

#include "profile/model/profile.h"

struct html_profile {
    const struct profile *profile;
    /* Unless this is NULL, the page compares the profile with it. Its values are used as they are,
     * so any scaling must have been done. Frames are matched by name. */
    const struct profile *base;
    const char *note; /* sentences to show above the graph, or NULL */
};

/* Appends a page that lets the reader switch between the profiles. */
void html_write(const struct html_profile *profiles, size_t count, struct text *file);
