// What the option `index` names on the server.
#pragma once

#include "drivers/connectors/elasticsearch/client.h"

enum es_index_kind {
	ES_INDEX_ABSENT,
	ES_INDEX_PLAIN,
	ES_INDEX_MAY_ROLL, // an alias, a data stream, or one that the user may not look at
};

// Rejects an index that could lose or repeat documents, unless the stage allows that. Returns 0,
// WEIR_CLOSED or -1.
int es_check_index(struct es_client *client, const char *index, enum es_index_kind *kind);
