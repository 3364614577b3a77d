#include "dataplane/runtime/snapshot.h"

#include <stdlib.h>

void snapshot_release_state(struct snapshot *snapshot) {
	if (snapshot->state != NULL)
		snapshot->state->release(snapshot->state);
	snapshot->state = NULL;
}

void snapshot_clear(struct snapshot *snapshot) {
	for (int section = 0; section < SECTION_COUNT; section++)
		buffer_free(&snapshot->sections[section]);
	snapshot_release_state(snapshot);
}

void snapshot_free(struct snapshot *snapshot) {
	if (snapshot != NULL)
		snapshot_clear(snapshot);
	free(snapshot);
}

void entry_append(struct buffer *entries, struct weir_entry entry) {
	struct entry_header header = {entry.id, entry.bytes.size};
	buffer_append(entries, &header, sizeof(header));
	buffer_append(entries, entry.bytes.data, entry.bytes.size);
}

bool entry_take(struct weir_bytes *entries, struct weir_entry *entry) {
	struct entry_header header;
	if (!bytes_read(entries, &header, sizeof(header)))
		return false;
	*entry = (struct weir_entry){header.id, {bytes_take(entries, header.size), header.size}};
	return entry->bytes.data != NULL;
}
