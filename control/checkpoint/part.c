#include "control/checkpoint/part.h"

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
