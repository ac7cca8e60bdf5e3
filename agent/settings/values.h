/* A parser for each form that a setting's value can have. A parser stores the value in a field and
 * returns NULL, or else returns a phrase that says what is wrong with the value. */
#pragma once

#include "agent/settings/settings.h"

struct setting;
typedef const char *value_parser(const struct setting *setting, const char *value, void *field);

struct setting {
    const char *name;      /* the variable's name after JITUNWIND_, or NULL */
    const char *pyroscope; /* its name after PYROSCOPE_, or NULL */
    const char *fallback;  /* the default value; NULL leaves the field as it is */
    value_parser *parse;
    size_t field;    /* an offset into struct settings */
    unsigned detail; /* the highest valid number, or the bit that a switch sets */
    bool is_secret;
};

/* The comment beside each parser gives the type of its field. */
value_parser parse_boolean;   /* bool */
value_parser parse_rules;     /* bool */
value_parser parse_level;     /* enum log_level */
value_parser parse_debug;     /* enum log_level */
value_parser parse_number;    /* unsigned */
value_parser parse_hertz;     /* unsigned */
value_parser parse_seconds;   /* unsigned */
value_parser parse_megabytes; /* unsigned */
value_parser parse_interval;  /* unsigned, in hertz; the value is in milliseconds */
value_parser parse_kinds;     /* unsigned */
value_parser parse_switch;    /* unsigned, in which it sets or clears one bit */
value_parser parse_line;      /* struct text, here and below */
value_parser parse_output;
value_parser parse_url;
value_parser parse_labels;
value_parser parse_headers;

/* Returns the types of profile in a list, as KIND_BITs. Words that it does not know are appended to
 * `unknown`. */
unsigned kinds_read(const char *value, struct text *unknown);
/* Appends such a list. */
void kinds_add_names(struct text *list, unsigned kinds);

/* Appends a value without the spaces and quotes around it, which env files often pass through. */
void add_trimmed(struct text *trimmed, const char *value, size_t length);
