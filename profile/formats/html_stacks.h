/* A profile's stacks as the page holds them: without addresses and labels, sorted so that each can
 * share its outer frames with the one before, and merged if there are too many for a browser. */
#pragma once

#include "profile/formats/html.h"

/* The keys of the tables below. Names, libraries and files are numbers in `texts`. */
struct html_method {
    uint32_t name;
    uint32_t library;
};

struct html_line {
    uint32_t method;
    uint32_t file;
    uint32_t number;
};

/* A name that the compiler generated for a method. A search matches it too. */
struct html_alias {
    uint32_t method;
    uint32_t name;
};

/* Whom a stack counts for in the list of the application's methods. */
enum { OWNER_NONE, OWNER_IDLE, OWNER_FIRST_METHOD };

struct html_stack {
    uint32_t *frames; /* from the root; each is twice a number in `lines`, plus 1 if inlined */
    uint32_t depth;
    uint32_t owner;
    /* The method that takes its self value, plus 1, or 0 for the innermost frame. */
    uint32_t marker;
    uint32_t shared; /* how many frames it has in common with the stack before it */
    uint32_t index;  /* where it was before the stacks were sorted */
    double value;
};

struct html_stacks {
    struct intern_table texts; /* the first is empty */
    struct intern_table methods;
    struct intern_table lines;
    struct intern_table aliases;
    struct VECTOR(struct html_stack) sorted; /* all differ, and all have a value */
    uint32_t *frames;                        /* the block that holds every stack's frames */
    size_t frame_count;
    /* For each stack of the profile, and then of its base: its index in `sorted` plus 1, or 0. */
    struct VECTOR(uint32_t) ids;
    uint32_t distinct;   /* before any were merged */
    double merged_below; /* 0 if none were */
    bool failed;
};

/* Sets `failed` if memory runs out. The caller must free the result in either case. */
struct html_stacks html_stacks_of(const struct html_profile *shown);
/* Returns a text's number in `texts`, and adds it if need be. */
uint32_t html_text(struct html_stacks *stacks, const char *text);
void html_stacks_free(struct html_stacks *stacks);
