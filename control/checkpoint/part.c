#include "control/checkpoint/part.h"

#include "control/base/json.h"

// Bounds the files that a restore reads and the size of a manifest.
#define CHAIN_MAX 64

json_t *
part_write(struct blob_writer *writer, const struct snapshot *snapshot, struct weir_error *error) {
	int result = 0;
	for (int section = 0; section < SECTION_COUNT && result == 0; section++) {
		uint64_t size = snapshot->sections[section].size;
		result = blob_append(writer, (struct weir_bytes){&size, sizeof(size)}, error);
		if (result == 0)
			result = blob_append(
				writer, buffer_bytes(&snapshot->sections[section]), error);
	}
	return blob_finish(writer, result, error);
}

int part_read(
	struct storage *storage, const json_t *reference, struct buffer *content,
	struct weir_bytes sections[SECTION_COUNT], struct weir_error *error) {
	if (blob_read(storage, reference, content, error) < 0)
		return -1;
	struct weir_bytes rest = buffer_bytes(content);
	for (int section = 0; section < SECTION_COUNT; section++) {
		uint64_t size = 0;
		if (!bytes_read(&rest, &size, sizeof(size)) || size > rest.size)
			return weir_fail(error, "a task's part of the checkpoint is malformed");
		sections[section] = (struct weir_bytes){bytes_take(&rest, size), size};
	}
	return 0;
}

uint32_t chain_base(const struct chain *chain, const struct keyed_snapshot *snapshot) {
	uint64_t size = 0;
	size_t index = 0;
	const json_t *blob = NULL;
	json_array_foreach (chain->blobs, index, blob)
		size += integer_at(blob, "size");
	// Beyond twice the state, a restore would mostly read values that have been replaced.
	bool worn =
		json_array_size(chain->blobs) >= CHAIN_MAX || size >= 2 * keyed_full_size(snapshot);
	return worn || keyed_cleared_since(snapshot, chain->generation) ? 0 : chain->generation;
}

json_t *chain_extended(const struct chain *chain, uint32_t base, json_t *blob) {
	json_t *blobs = base != 0 ? json_copy(chain->blobs) : json_array();
	if (integer_at(blob, "size") > 0 && json_array_append(blobs, blob) < 0)
		json_replace(&blobs, NULL);
	json_decref(blob);
	return blobs;
}
