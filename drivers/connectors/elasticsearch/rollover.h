// The server refuses a repeated id only within one index. Behind an alias or a data stream, a
// rollover can give a document that is sent again another index than it got the first time. So a
// document that may have been stored is looked for before it is sent.
#pragma once

#include "drivers/connectors/elasticsearch/client.h"

// These return 0, WEIR_CLOSED or -1.

// Rejects an alias through which a search could miss documents that were written to it.
int es_rollover_check_alias(struct es_client *client, const char *name);
// Makes all that the client's `tag` has sent to the target visible to searches. While the server is
// still working on such a request, the failure is transient.
int es_rollover_await_writes(struct es_client *client, const char *target);
// Takes over the array `ids`, and sets `found` to an object whose keys are those that the target
// has. The caller releases it.
int es_rollover_find(struct es_client *client, const char *target, json_t *ids, json_t **found);
