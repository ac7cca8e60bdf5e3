/* A parser for each form of value. It sets a field, or returns what is wrong. */
#pragma once

#include "agent/settings/settings.h"

struct setting;
typedef const char *value_parser(const struct setting *setting, const char *value, void *field);

struct setting {
    const char *name;      /* after JITUNWIND_, or NULL */
    const char *pyroscope; /* after PYROSCOPE_, or NULL */
    const char *fallback;  /* NULL leaves the field as it is */
    value_parser *parse;
    size_t field;    /* an offset into struct settings */
    unsigned detail; /* the highest number, or the bit that a switch sets */
    bool is_secret;
};

value_parser parse_boolean;  /* bool */
value_parser parse_rules;    /* bool */
value_parser parse_level;    /* enum log_level */
value_parser parse_debug;    /* enum log_level */
value_parser parse_number;   /* unsigned */
value_parser parse_interval; /* unsigned hertz, from milliseconds */
value_parser parse_kinds;    /* unsigned */
value_parser parse_switch;   /* unsigned, of which one bit */
value_parser parse_line;     /* the rest are texts */
value_parser parse_output;
value_parser parse_url;
value_parser parse_labels;
value_parser parse_headers;

/* Without the spaces and quotes around it, which env files pass on as they are. */
void add_trimmed(struct text *trimmed, const char *value, size_t length);
