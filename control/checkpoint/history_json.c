// The checkpoint history in JSON, the form in which it is both stored and shown.
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/checkpoint/history.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

static const char *const status_names[] = {"IN_PROGRESS", "COMPLETED", "FAILED", NULL};
static const char *const purpose_names[] = {"periodic", "savepoint", "stop", "last", NULL};
const char *const checkpoint_wait_names[] = {"",
                                             "checkpoint-snapshot",
                                             "checkpoint-start",
                                             "checkpoint-alignment",
                                             "checkpoint-storage",
                                             NULL};

const struct json_field task_ref_fields[] = {
	{"stage", MEMBER(task_ref, stage)},
	{"task", MEMBER(task_ref, index)},
	{NULL},
};

static const struct json_field blocker_fields[] = {
	{"cause", MEMBER(checkpoint_blocker, wait), .names = checkpoint_wait_names},
	{"", MEMBER(checkpoint_blocker, task), OMITTED_IF_EMPTY, task_ref_fields},
	{"node", MEMBER(checkpoint_blocker, node)},
	{"channel", MEMBER(checkpoint_blocker, sender), OMITTED_IF_EMPTY, task_ref_fields},
	{NULL},
};

// Format 1 lacks some of the times.
#define TIME(tag, member) MEMBER(tag, member), NULL_IF_EMPTY, .is_time = true

const struct json_field task_stats_fields[] = {
	{"", MEMBER(task_stats, task), .fields = task_ref_fields},
	{"node", MEMBER(task_stats, node)},
	{"duration_ms", TIME(task_stats, duration)},
	{"unaligned", MEMBER(task_stats, snapshot.unaligned)},
	{"start_delay_ms", TIME(task_stats, snapshot.start_delay)},
	{"alignment_ms", TIME(task_stats, snapshot.alignment)},
	{"sync_ms", TIME(task_stats, snapshot.sync)},
	{"async_ms", TIME(task_stats, snapshot.async)},
	{"operator_ms", TIME(task_stats, snapshot.operator_time)},
	{"storage_ms", TIME(task_stats, snapshot.storage_time)},
	{"buffered_bytes", MEMBER(task_stats, snapshot.buffered_bytes)},
	{"last_channel", MEMBER(task_stats, last_sender), NULL_IF_EMPTY, task_ref_fields},
	{"state_bytes", MEMBER(task_stats, snapshot.state_bytes)},
	{"written_bytes", MEMBER(task_stats, snapshot.written_bytes)},
	{"in_flight_bytes", MEMBER(task_stats, snapshot.in_flight_bytes)},
	{NULL},
};

static const struct json_field stats_fields[] = {
	{"id", MEMBER(checkpoint_stats, id)},
	{"status", MEMBER(checkpoint_stats, status), .names = status_names},
	{"purpose", MEMBER(checkpoint_stats, purpose), .names = purpose_names},
	{"unaligned", MEMBER(checkpoint_stats, unaligned)},
	{"acknowledged", MEMBER(checkpoint_stats, acknowledged)},
	{"task_count", MEMBER(checkpoint_stats, task_count)},
	{"latest_ack_ms", TIME(checkpoint_stats, latest_ack)},
	{"duration_ms", TIME(checkpoint_stats, duration)},
	{"state_bytes", MEMBER(checkpoint_stats, state_bytes)},
	{"written_bytes", MEMBER(checkpoint_stats, written_bytes)},
	{"in_flight_bytes", MEMBER(checkpoint_stats, in_flight_bytes)},
	{"age_ms", MEMBER(checkpoint_stats, age), OMITTED_IF_EMPTY, .is_time = true},
	{"held_by", MEMBER(checkpoint_stats, blocker), OMITTED_IF_EMPTY, blocker_fields},
	{NULL},
};

json_t *checkpoint_stats_to_json(const struct checkpoint_stats *stats, bool with_rows) {
	json_t *object = json_encode(stats_fields, stats);
	if (stats->cause != NULL)
		json_object_set_new(object, "cause", json_from_text(stats->cause));
	if (with_rows && stats->rows != NULL) {
		json_t *rows = json_array();
		for (uint32_t i = 0; i < stats->row_count; i++)
			json_array_append_new(
				rows, json_encode(task_stats_fields, &stats->rows[i]));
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

static bool decode_stats(json_t *object, const struct job *job, struct checkpoint_stats *stats) {
	const json_t *rows = json_object_get(object, "tasks");
	struct weir_error ignored;
	if (json_object_get(object, "cause") != NULL)
		stats->cause = strdup(text_at(object, "cause"));
	if (rows != NULL)
		stats->rows = calloc(json_array_size(rows) + 1, sizeof(*stats->rows));
	for (size_t i = 0; stats->rows != NULL && i < json_array_size(rows); i++)
		if (json_decode(
			    task_stats_fields, json_array_get(rows, i), job,
			    &stats->rows[stats->row_count++], &ignored) < 0)
			return false;
	return json_decode(stats_fields, object, job, stats, &ignored) == 0;
}

struct history history_from_json(const json_t *array, const struct job *job) {
	struct history history = {calloc(json_array_size(array) + 1, sizeof(*history.entries))};
	for (size_t i = 0; history.entries != NULL && i < json_array_size(array); i++)
		if (!decode_stats(json_array_get(array, i), job, &history.entries[history.count++]))
			history_free(&history);
	return history;
}
