#include "control/checkpoint/log_record.h"

#include "dataplane/base/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define HEADING "weir-checkpoint %04u %016" PRIx64 "\n"
#define HEADING_SIZE 38
#define FORMAT_OFFSET 16

static const struct json_field run_fields[] = {
	{"id", MEMBER(logged_run, id)},
	{"origin", MEMBER(logged_run, origin)},
	{"restarts", MEMBER(logged_run, restarts)},
	{"first_slot", MEMBER(logged_run, first_slot)},
	{NULL},
};

static const struct json_field record_fields[] = {
	{"job", MEMBER(log_record, job), OMITTED_IF_EMPTY},
	{"epoch", MEMBER(log_record, epoch)},
	{"run", MEMBER(log_record, run), OMITTED_IF_EMPTY, run_fields},
	{"token", MEMBER(log_record, token)},
	{"checkpoint", MEMBER(log_record, checkpoint), OMITTED_IF_EMPTY, manifest_fields},
	{"retained", MEMBER(log_record, retained), OMITTED_IF_EMPTY, .subtree = JSON_ARRAY},
	{"history", MEMBER(log_record, history), OMITTED_IF_EMPTY, .subtree = JSON_ARRAY},
	{"finished", MEMBER(log_record, finished), OMITTED_IF_EMPTY},
	{"outputs", MEMBER(log_record, outputs), OMITTED_IF_EMPTY},
	{"samples", MEMBER(log_record, samples), OMITTED_IF_EMPTY},
	{NULL},
};

int record_from_json(struct log_record *record, json_t *json, struct weir_error *error) {
	json_decref(record->json);
	*record = (struct log_record){.json = json};
	if (json == NULL)
		return error_no_memory(error);
	if (json_decode(record_fields, json, NULL, record, error) < 0)
		return -1;
	if (record->checkpoint.tasks != NULL && record->checkpoint.id == 0)
		return weir_fail(error, "its checkpoint has the id 0");
	return manifest_validate(&record->checkpoint, error);
}

int record_set(struct log_record *record, const struct log_record *from, struct weir_error *error) {
	return record_from_json(record, json_encode(record_fields, from), error);
}

int record_write(
	struct storage *storage, const char *name, const json_t *record, struct weir_error *error) {
	char *body = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(15));
	char *text = NULL;
	int size = body != NULL ? asprintf(
					  &text, HEADING "%s", CHECKPOINT_FORMAT,
					  XXH3_64bits(body, strlen(body)), body)
				: -1;
	free(body);
	if (size < 0)
		return error_no_memory(error);
	int result = storage->ops->claim(storage, name, (struct weir_bytes){text, size}, error);
	free(text);
	return result;
}

static int
parse_record(struct weir_bytes text, struct log_record *record, struct weir_error *error) {
	char heading[HEADING_SIZE + 1] = "";
	char wanted[HEADING_SIZE + 16];
	bytes_read(&text, heading, HEADING_SIZE);
	unsigned format = strtoul(heading + FORMAT_OFFSET, NULL, 10);
	snprintf(wanted, sizeof(wanted), HEADING, format, XXH3_64bits(text.data, text.size));
	if (strcmp(heading, wanted) != 0)
		return weir_fail(error, "it is truncated or altered");
	if (format < 1 || format > CHECKPOINT_FORMAT)
		return weir_fail(
			error,
			"it has format %u, and this weir reads formats 1 to %u; use the newer weir "
			"that wrote it",
			format, CHECKPOINT_FORMAT);
	json_t *json = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
	return json != NULL ? record_from_json(record, json, error)
			    : weir_fail(error, "it is not valid JSON");
}

int record_read(
	struct storage *storage, const char *name, struct log_record *record,
	struct weir_error *error) {
	struct buffer text = {0};
	int result = storage->ops->read(storage, name, &text, error);
	if (result == 0 && parse_record(buffer_bytes(&text), record, error) < 0)
		result = error_prefix(
			error, "cannot use checkpoint file %s/%s", storage->location, name);
	buffer_free(&text);
	return result;
}
