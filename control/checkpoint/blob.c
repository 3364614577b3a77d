#include "control/checkpoint/blob.h"

#include "control/base/json.h"
#include "dataplane/base/error.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <xxhash.h>

#define INLINE_MAX 4096

// Ends each file, so that its content starts at offset 0.
struct trailer {
	char magic[12];
	uint32_t format;
};

static const struct trailer trailer = {"weir-data\n", CHECKPOINT_FORMAT};

struct blob_writer
blob_writer(struct storage *storage, struct blob_name name, const char *format, ...) {
	struct blob_writer writer = {.storage = storage};
	int size = snprintf(
		writer.name, sizeof(writer.name), "data/%.16s-%" PRIu64 "-%" PRIu64 "-", name.run,
		name.epoch, name.checkpoint);
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(writer.name + size, sizeof(writer.name) - size, format, arguments);
	va_end(arguments);
	return writer;
}

bool blob_name_parse(const char *file, struct blob_name *name) {
	char run[17];
	return sscanf(file, "data/%16[0-9a-f]-%" SCNu64 "-%" SCNu64, run, &name->epoch,
	              &name->checkpoint) == 3 &&
		strcmp(run, name->run) == 0;
}

static int upload(struct blob_writer *writer, struct weir_bytes bytes, struct weir_error *error) {
	XXH3_64bits_update(writer->sum, bytes.data, bytes.size);
	return writer->storage->ops->append(writer->upload, bytes, error);
}

int blob_append(void *context, struct weir_bytes bytes, struct weir_error *error) {
	struct blob_writer *writer = context;
	writer->size += bytes.size;
	if (writer->size <= INLINE_MAX) {
		buffer_append(&writer->small, bytes.data, bytes.size);
		return writer->small.failed ? error_no_memory(error) : 0;
	}
	if (writer->upload == NULL) {
		if ((writer->sum = XXH3_createState()) == NULL)
			return error_no_memory(error);
		XXH3_64bits_reset(writer->sum);
		writer->upload = writer->storage->ops->create(writer->storage, writer->name, error);
		if (writer->upload == NULL ||
		    upload(writer, buffer_bytes(&writer->small), error) < 0)
			return -1;
	}
	return upload(writer, bytes, error);
}

static json_t *sum_text(uint64_t sum) {
	return json_sprintf("%016" PRIx64, sum);
}

static json_t *inline_reference(const struct blob_writer *writer) {
	char text[INLINE_MAX / 3 * 4 + 8];
	EVP_EncodeBlock((uint8_t *)text, writer->small.data, (int)writer->size);
	return json_pack("{sIss}", "size", (json_int_t)writer->size, "base64", text);
}

json_t *blob_finish(struct blob_writer *writer, int result, struct weir_error *error) {
	json_t *reference = NULL;
	if (writer->upload == NULL) {
		reference = result == 0 ? inline_reference(writer) : NULL;
	} else if (
		result < 0 ||
		upload(writer, (struct weir_bytes){&trailer, sizeof(trailer)}, error) < 0) {
		writer->storage->ops->abandon(writer->upload);
		result = -1;
	} else if ((result = writer->storage->ops->finish(writer->upload, error)) == 0) {
		reference = json_pack(
			"{sIssso}", "size", (json_int_t)writer->size, "file", writer->name, "xxh3",
			sum_text(XXH3_64bits_digest(writer->sum)));
	}
	if (result == 0 && reference == NULL)
		error_no_memory(error);
	XXH3_freeState(writer->sum);
	buffer_free(&writer->small);
	return reference;
}

static int read_inline(const json_t *reference, struct buffer *into, struct weir_error *error) {
	const char *text = text_at(reference, "base64");
	uint64_t size = integer_at(reference, "size");
	uint8_t *to = buffer_extend(into, strlen(text));
	if (to == NULL)
		return error_no_memory(error);
	int decoded = EVP_DecodeBlock(to, (const uint8_t *)text, (int)strlen(text));
	if (reference == NULL || decoded < 0 || (uint64_t)decoded < size)
		return weir_fail(error, "the checkpoint lacks part of its content");
	into->size = size;
	return 0;
}

int blob_read(
	struct storage *storage, const json_t *reference, struct buffer *into,
	struct weir_error *error) {
	const char *file = text_at(reference, "file");
	uint64_t size = integer_at(reference, "size");
	into->size = 0;
	if (*file == '\0')
		return read_inline(reference, into, error);
	if (storage->ops->read(storage, file, into, error) != 0)
		return -1;
	if (into->size != size + sizeof(trailer))
		return weir_fail(
			error, "checkpoint file %s/%s is %s: it has %zu bytes, not %zu",
			storage->location, file,
			into->size < size + sizeof(trailer) ? "truncated" : "altered", into->size,
			size + sizeof(trailer));
	json_t *sum = sum_text(XXH3_64bits(into->data, into->size));
	bool intact = json_equal(sum, json_object_get(reference, "xxh3"));
	json_decref(sum);
	into->size = size;
	return intact
		? 0
		: weir_fail(
			  error, "checkpoint file %s/%s is altered: its checksum does not match",
			  storage->location, file);
}

int blob_check(struct storage *storage, const json_t *reference, struct weir_error *error) {
	uint64_t size = 0;
	if (storage->ops->size != NULL &&
	    storage->ops->size(storage, text_at(reference, "file"), &size, error) == 0 &&
	    size == integer_at(reference, "size") + sizeof(trailer))
		return 0;
	struct buffer content = {0};
	int result = blob_read(storage, reference, &content, error); // names the damage
	buffer_free(&content);
	return result;
}

int blob_each_file(json_t *tree, int (*visit)(void *context, json_t *reference), void *context) {
	if (json_is_string(json_object_get(tree, "xxh3")) &&
	    json_is_integer(json_object_get(tree, "size")))
		return visit(context, tree);
	const char *key = NULL;
	size_t index = 0;
	json_t *branch = NULL;
	json_object_foreach (tree, key, branch)
		if (blob_each_file(branch, visit, context) < 0)
			return -1;
	json_array_foreach (tree, index, branch)
		if (blob_each_file(branch, visit, context) < 0)
			return -1;
	return 0;
}
