// Converts the checkpoint history to and from JSON. One table for each struct drives both ways.
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/checkpoint/history.h"
#include "dataplane/base/units.h"

#include <math.h>
#include <stdlib.h>

static const char *const status_names[] = {"IN_PROGRESS", "COMPLETED", "FAILED", NULL};
static const char *const purpose_names[] = {"periodic", "savepoint", "stop", "last", NULL};
const char *const checkpoint_wait_names[] = {"",
                                             "checkpoint-snapshot",
                                             "checkpoint-start",
                                             "checkpoint-alignment",
                                             "checkpoint-storage",
                                             NULL};

enum stats_type { AS_BOOL, AS_U32, AS_U64, AS_TIME, AS_ENUM, AS_NODE, AS_STAGE, AS_OBJECT };

// A field without a value, such as a time of NEVER, is written as null unless it is `optional`. An
// object has no value if its first field has none.
struct stats_field {
	const char *key;
	enum stats_type type;
	size_t offset;
	const void *detail; // the names of an enum, or the fields of an object
	bool optional;
};

static const struct stats_field sender_fields[] = {
	{"stage", AS_STAGE, offsetof(struct task_ref, stage)},
	{"task", AS_U32, offsetof(struct task_ref, index)},
	{NULL},
};

#define BLOCKER(member) offsetof(struct checkpoint_blocker, member)
static const struct stats_field blocker_fields[] = {
	{"cause", AS_ENUM, BLOCKER(wait), checkpoint_wait_names},
	{"stage", AS_STAGE, BLOCKER(task.stage), .optional = true},
	{"task", AS_U32, BLOCKER(task.index)},
	{"node", AS_NODE, BLOCKER(node)},
	{"channel", AS_OBJECT, BLOCKER(sender), sender_fields, .optional = true},
	{NULL},
};

#define ROW(member) offsetof(struct task_stats, member)
static const struct stats_field row_fields[] = {
	{"stage", AS_STAGE, ROW(task.stage)},
	{"task", AS_U32, ROW(task.index)},
	{"node", AS_NODE, ROW(node)},
	{"duration_ms", AS_TIME, ROW(duration)},
	{"unaligned", AS_BOOL, ROW(snapshot.unaligned)},
	{"start_delay_ms", AS_TIME, ROW(snapshot.start_delay)},
	{"alignment_ms", AS_TIME, ROW(snapshot.alignment)},
	{"sync_ms", AS_TIME, ROW(snapshot.sync)},
	{"async_ms", AS_TIME, ROW(snapshot.async)},
	{"operator_ms", AS_TIME, ROW(snapshot.operator_time)},
	{"storage_ms", AS_TIME, ROW(snapshot.storage_time)},
	{"buffered_bytes", AS_U64, ROW(snapshot.buffered_bytes)},
	{"last_channel", AS_OBJECT, ROW(last_sender), sender_fields},
	{"state_bytes", AS_U64, ROW(snapshot.state_bytes)},
	{"written_bytes", AS_U64, ROW(snapshot.written_bytes)},
	{"in_flight_bytes", AS_U64, ROW(snapshot.in_flight_bytes)},
	{NULL},
};

#define STATS(member) offsetof(struct checkpoint_stats, member)
static const struct stats_field stats_fields[] = {
	{"id", AS_U32, STATS(id)},
	{"status", AS_ENUM, STATS(status), status_names},
	{"purpose", AS_ENUM, STATS(purpose), purpose_names},
	{"unaligned", AS_BOOL, STATS(unaligned)},
	{"acknowledged", AS_U32, STATS(acknowledged)},
	{"task_count", AS_U32, STATS(task_count)},
	{"latest_ack_ms", AS_TIME, STATS(latest_ack)},
	{"duration_ms", AS_TIME, STATS(duration)},
	{"state_bytes", AS_U64, STATS(state_bytes)},
	{"written_bytes", AS_U64, STATS(written_bytes)},
	{"in_flight_bytes", AS_U64, STATS(in_flight_bytes)},
	{"age_ms", AS_TIME, STATS(age), .optional = true},
	{"held_by", AS_OBJECT, STATS(blocker), blocker_fields, .optional = true},
	{NULL},
};

static json_t *write_object(const struct stats_field *fields, const void *from);

static json_t *write_field(const struct stats_field *field, const void *value) {
	switch (field->type) {
	case AS_BOOL:
		return json_boolean(*(const bool *)value);
	case AS_U32:
		return json_integer(*(const uint32_t *)value);
	case AS_U64:
		return json_integer(*(const json_int_t *)value);
	case AS_TIME: {
		const uint64_t time = *(const uint64_t *)value;
		return time != NEVER ? json_milliseconds(time) : json_null();
	}
	case AS_ENUM: {
		const char *name = ((const char *const *)field->detail)[*(const unsigned *)value];
		return *name != '\0' ? json_string(name) : json_null();
	}
	case AS_NODE:
		return json_from_text(value);
	case AS_STAGE: {
		const struct weir_stage *stage = *(const struct weir_stage *const *)value;
		return stage != NULL ? json_string(stage->info.name) : json_null();
	}
	default:
		return write_object(field->detail, value);
	}
}

static json_t *write_object(const struct stats_field *fields, const void *from) {
	json_t *object = json_object();
	for (const struct stats_field *field = fields; field->key != NULL; field++) {
		json_t *value = write_field(field, (const char *)from + field->offset);
		if (json_is_null(value) && field == fields) {
			json_decref(object);
			return value;
		}
		if (!json_is_null(value) || !field->optional)
			json_object_set_new(object, field->key, value);
		else if (field->type == AS_STAGE)
			field++; // a task's index means nothing without its stage
	}
	return object;
}

static void read_object(
	const struct stats_field *fields, const json_t *object, const struct job *job, void *into) {
	for (const struct stats_field *field = fields; field->key != NULL; field++) {
		void *value = (char *)into + field->offset;
		const json_t *saved = json_object_get(object, field->key);
		const char *text = text_at(object, field->key);
		const char *const *names = field->detail;
		switch (field->type) {
		case AS_BOOL:
			*(bool *)value = json_is_true(saved);
			break;
		case AS_U32:
			*(uint32_t *)value = json_integer_value(saved);
			break;
		case AS_U64:
			*(uint64_t *)value = json_integer_value(saved);
			break;
		case AS_TIME:
			*(uint64_t *)value = json_is_number(saved)
				? (uint64_t)llround(json_number_value(saved) * 1000) * MICROSECOND
				: NEVER;
			break;
		case AS_ENUM:
			for (unsigned i = 0; names[i] != NULL; i++)
				if (strcmp(names[i], text) == 0)
					*(unsigned *)value = i;
			break;
		case AS_NODE:
			snprintf(value, NODE_NAME_MAX + 1, "%s", text);
			break;
		case AS_STAGE:
			*(const struct weir_stage **)value = job_stage(job, text);
			break;
		default:
			read_object(field->detail, saved, job, value);
		}
	}
}

json_t *checkpoint_stats_to_json(const struct checkpoint_stats *stats, bool with_rows) {
	json_t *object = write_object(stats_fields, stats);
	if (stats->cause != NULL)
		json_object_set_new(object, "cause", json_from_text(stats->cause));
	if (with_rows && stats->rows != NULL) {
		json_t *rows = json_array();
		for (uint32_t i = 0; i < stats->row_count; i++)
			json_array_append_new(rows, write_object(row_fields, &stats->rows[i]));
		json_object_set_new(object, "tasks", rows);
	}
	return object;
}

json_t *history_to_json(const struct history *history, size_t count, bool with_rows) {
	json_t *array = json_array();
	for (size_t i = history->count - min_u64(count, history->count); i < history->count; i++)
		json_array_append_new(
			array, checkpoint_stats_to_json(&history->entries[i], with_rows));
	return array;
}

struct history history_from_json(const json_t *array, const struct job *job) {
	struct history history = {calloc(json_array_size(array) + 1, sizeof(*history.entries))};
	while (history.entries != NULL && history.count < json_array_size(array)) {
		const json_t *object = json_array_get(array, history.count);
		const json_t *rows = json_object_get(object, "tasks");
		struct checkpoint_stats *stats = &history.entries[history.count++];
		read_object(stats_fields, object, job, stats);
		if (json_object_get(object, "cause") != NULL)
			stats->cause = strdup(text_at(object, "cause"));
		if (rows != NULL)
			stats->rows = calloc(json_array_size(rows) + 1, sizeof(*stats->rows));
		for (; stats->rows != NULL && stats->row_count < json_array_size(rows);
		     stats->row_count++)
			read_object(
				row_fields, json_array_get(rows, stats->row_count), job,
				&stats->rows[stats->row_count]);
	}
	return history;
}

struct task_stats task_stats_from_json(const json_t *object, const struct job *job) {
	struct task_stats row = {0};
	read_object(row_fields, object, job, &row);
	return row;
}
