#include "control/checkpoint/state_blobs.h"

#include "control/base/json.h"
#include "dataplane/base/error.h"

// Bounds the files that a restore reads and the size of a manifest.
#define CHAIN_MAX 64

uint32_t chain_base(const struct chain *chain, const struct keyed_snapshot *table) {
	uint64_t size = 0;
	size_t index = 0;
	const json_t *blob = NULL;
	json_array_foreach (chain->blobs, index, blob)
		size += integer_at(blob, "size");
	// Beyond twice the state, a restore would mostly read values that have been replaced.
	bool too_long = json_array_size(chain->blobs) >= CHAIN_MAX || size >= 2 * table->full_size;
	return too_long || table->cleared_in > chain->generation ? 0 : chain->generation;
}

static int
write_table(struct state_writer *writer, struct keyed_snapshot *table, struct weir_error *error) {
	const uint32_t base = chain_base(&writer->earlier, table);
	struct blob_writer blob = blob_writer(
		writer->storage, writer->name, "%u-%u.keys", writer->stage, writer->task);
	json_t *changes =
		blob_finish(&blob, keyed_write(table, base, blob_append, &blob, error), error);
	if (changes == NULL)
		return -1;
	json_t *blobs = base != 0 ? json_copy(writer->earlier.blobs) : json_array();
	writer->field = TABLE_FIELD;
	writer->chain = (struct chain){blobs, table->generation, writer->name.checkpoint};
	writer->size = table->full_size;
	writer->written_size = integer_at(changes, "size");
	const bool failed = blobs == NULL ||
		(writer->written_size > 0 && json_array_append(blobs, changes) < 0);
	json_decref(changes);
	return failed ? error_no_memory(error) : 0;
}

// Refers to the file's blob in the earlier checkpoint if it has one, and otherwise writes it.
static int write_file(void *context, const struct kv_file *file, struct weir_error *error) {
	struct state_writer *writer = context;
	const bool shares =
		file->immutable && writer->earlier.generation == writer->chain.generation;
	json_t *saved =
		shares ? json_incref(json_object_get(writer->earlier.blobs, file->name)) : NULL;
	writer->size += file->size;
	if (saved == NULL) {
		struct blob_writer blob = blob_writer(
			writer->storage, writer->name, "%u-%u-%s", writer->stage, writer->task,
			file->name);
		int result = writer->store->ops->read_file(
			writer->store, file->name, blob_append, &blob, error);
		if ((saved = blob_finish(&blob, result, error)) == NULL)
			return -1;
		writer->written_size += file->size;
	}
	return json_object_set_new(writer->chain.blobs, file->name, saved) < 0
		? error_no_memory(error)
		: 0;
}

int state_write(
	struct state_writer *writer, struct state_snapshot *snapshot, struct weir_error *error) {
	if (snapshot->table != NULL)
		return write_table(writer, snapshot->table, error);
	writer->store = snapshot->store;
	writer->field = STORE_FIELD;
	writer->chain =
		(struct chain){json_object(), snapshot->clear_count, writer->name.checkpoint};
	if (writer->chain.blobs == NULL)
		return error_no_memory(error);
	return writer->store->ops->each_file(writer->store, write_file, writer, error);
}

int state_read_store(
	struct storage *storage, json_t *files, struct kv_store *store, struct weir_error *error) {
	struct buffer content = {0};
	const char *name = NULL;
	const json_t *blob = NULL;
	int result = 0;
	json_object_foreach (files, name, blob)
		if (result == 0 && (result = blob_read(storage, blob, &content, error)) == 0)
			result = store->ops->add_file(store, name, buffer_bytes(&content), error);
	buffer_free(&content);
	return result < 0 ? -1 : store->ops->open(store, error);
}
