/* What OpenTelemetry calls a resource: labels that say which host or task a process runs on. They
 * come from the environment and the host name alone, and never from a metadata service. */
#pragma once

#include "base/text.h"

/* Appends the label host.name. */
void resource_add_host(struct text *labels);
/* Appends the label aws.ecs.task.id, if the value of ECS_CONTAINER_METADATA_URI_V4 holds one. */
void resource_add_task(struct text *labels, const char *metadata_address);
/* Adds the labels in a value of OTEL_RESOURCE_ATTRIBUTES, in place of any with the same names. The
 * attribute service.name is appended to `service` instead, if that is empty. */
void resource_add_attributes(struct text *labels, struct text *service, const char *attributes);
