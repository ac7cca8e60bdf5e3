#include "agent/settings/resource.h"

#include "agent/settings/values.h"
#include "profile/model/labels.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

enum { HEXADECIMAL = 16, TASK_ID_DIGITS = 32 };

void resource_add_host(struct text *labels)
{
    struct utsname system;
    if (uname(&system) == 0)
        labels_add(labels, "host.name", system.nodename);
}

/* On Fargate, the address ends in the container's id, which is the task's id, a dash and a number.
 */
void resource_add_task(struct text *labels, const char *metadata_address)
{
    const char *container = path_leaf(metadata_address);
    char id[TASK_ID_DIGITS + 1] = "";
    if (strspn(container, HEX_DIGITS) == TASK_ID_DIGITS && container[TASK_ID_DIGITS] == '-')
        labels_add(labels, "aws.ecs.task.id", memcpy(id, container, TASK_ID_DIGITS));
}

/* Trims a name or a value, and decodes each %XX in it. */
static void add_decoded(struct text *decoded, const char *encoded, size_t length)
{
    struct text trimmed = {0};
    add_trimmed(&trimmed, encoded, length);
    for (const char *at = text_string(&trimmed); *at; at++) {
        char byte = *at;
        if (byte == '%' && strspn(at + 1, HEX_DIGITS) >= 2) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, HEXADECIMAL);
            at += 2;
        }
        text_add_bytes(decoded, &byte, byte != '\0');
    }
    text_free(&trimmed);
}

void resource_add_attributes(struct text *labels, struct text *service, const char *attributes)
{
    for (size_t length; *(attributes += strspn(attributes, " ,")); attributes += length) {
        struct text name = {0};
        struct text value = {0};
        size_t split = strcspn(attributes, ",=");
        length = strcspn(attributes, ",");
        add_decoded(&name, attributes, split);
        if (split < length)
            add_decoded(&value, attributes + split + 1, length - split - 1);
        else
            log_line(LOG_WARN,
                     "\"%.*s\" in OTEL_RESOURCE_ATTRIBUTES is not name=value; leaving it out",
                     (int)length, attributes);
        if (strcmp(text_string(&name), "service.name") == 0) {
            text_add(service, service->length ? "" : text_string(&value));
        } else if (value.length) {
            labels_replace(labels, text_string(&name), NULL);
            labels_add(labels, text_string(&name), text_string(&value));
        }
        text_free(&name);
        text_free(&value);
    }
}
