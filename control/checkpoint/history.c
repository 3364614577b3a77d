#include "control/checkpoint/history.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "dataplane/base/log.h"

#include <inttypes.h>

#define ENTRIES_MAX 10000
// More than are shown, as the metrics count those that came since their last reading.
#define ENTRIES_BRIEF 500
#define SHOWN 100
#define KEPT 10
// Rows of tasks, beyond the latest entry's: in memory, and in each record of the log.
#define ROWS_MAX 4096
#define ROWS_KEPT 64

json_t *history_entry(uint32_t id, const char *purpose, uint32_t tasks) {
	return json_pack(
		"{sisssssbsisisnsnsisisis[]}", "id", id, "status", "IN_PROGRESS", "purpose",
		purpose, "unaligned", false, "acknowledged", 0, "task_count", tasks,
		"latest_ack_ms", "duration_ms", "state_bytes", 0, "written_bytes", 0,
		"in_flight_bytes", 0, "tasks");
}

static void limit_rows(json_t *history, size_t rows) {
	for (size_t i = json_array_size(history); i-- > 0;) {
		json_t *entry = json_array_get(history, i);
		size_t own = json_array_size(json_object_get(entry, "tasks"));
		if (json_object_get(entry, "tasks") == NULL)
			return;
		// The newest may be unfinished, so the one before it stays whole too.
		if (i + 2 < json_array_size(history) &&
		    (own > rows || i + SHOWN < json_array_size(history)))
			json_object_del(entry, "tasks");
		rows -= own < rows ? own : rows;
	}
}

void history_add(json_t *history, json_t *entry, bool brief) {
	json_array_append(history, entry);
	if (json_array_size(history) > (brief ? ENTRIES_BRIEF : ENTRIES_MAX))
		json_array_remove(history, 0);
	limit_rows(history, ROWS_MAX);
}

void history_acknowledge(
	json_t *entry, const char *stage, uint32_t task, const char *node, json_t *statistics,
	uint64_t elapsed) {
	static const char *const summed[] = {"state_bytes", "written_bytes", "in_flight_bytes"};
	for (size_t i = 0; i < sizeof(summed) / sizeof(*summed); i++)
		add_integer(entry, summed[i], integer_at(statistics, summed[i]));
	add_integer(entry, "acknowledged", 1);
	json_object_set_new(entry, "latest_ack_ms", json_milliseconds(elapsed));
	if (true_at(statistics, "unaligned"))
		json_object_set(entry, "unaligned", json_true());
	json_t *row = json_pack(
		"{sssissso}", "stage", stage, "task", task, "node", node, "duration_ms",
		json_milliseconds(elapsed));
	json_object_update(row, statistics);
	json_array_append_new(json_object_get(entry, "tasks"), row);
	log_line(
		LOG_DETAIL,
		"checkpoint %" PRIu64 ": stage %s, task %u, node %s: acknowledged after %.3f ms",
		integer_at(entry, "id"), stage, task, node, number_at(entry, "latest_ack_ms"));
}

void history_complete(json_t *entry, uint64_t duration) {
	json_object_set_new(entry, "status", json_string("COMPLETED"));
	json_object_set_new(entry, "duration_ms", json_milliseconds(duration));
}

void history_fail(json_t *entry, const char *cause, uint64_t age) {
	json_object_set_new(entry, "age_ms", json_milliseconds(age));
	json_object_set_new(entry, "status", json_string("FAILED"));
	json_object_set_new(entry, "cause", json_from_text(cause));
}

void history_hold(
	json_t *entry, const char *cause, const char *stage, uint32_t task, const char *node) {
	json_object_set_new(
		entry, "held_by",
		json_pack(
			"{ssss*so*ss}", "cause", cause, "stage", stage, "task",
			stage != NULL ? json_integer(task) : NULL, "node", node));
}

const json_t *history_last_completed(const json_t *history) {
	for (size_t i = json_array_size(history); i-- > 0;)
		if (text_at_is(json_array_get(history, i), "status", "COMPLETED"))
			return json_array_get(history, i);
	return NULL;
}

uint64_t history_last_id(const json_t *history) {
	return integer_at(json_array_get(history, json_array_size(history) - 1), "id");
}

static json_t *latest(const json_t *history, size_t count) {
	size_t size = json_array_size(history);
	json_t *copy = json_array();
	for (size_t i = size > count ? size - count : 0; i < size; i++)
		json_array_append_new(copy, json_copy(json_array_get(history, i)));
	return copy;
}

json_t *history_recent(const json_t *history) {
	return latest(history, SHOWN);
}

json_t *history_to_keep(const json_t *history) {
	json_t *kept = latest(history, KEPT);
	limit_rows(kept, ROWS_KEPT);
	return kept;
}
