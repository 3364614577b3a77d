#include "control/metrics/summary.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/metrics/monitor.h"
#include "dataplane/base/units.h"

uint64_t
summary_stage_total(const struct controller *controller, uint32_t stage, const char *field) {
	uint64_t total = 0;
	const char *node = NULL;
	json_t *sample = NULL;
	json_object_foreach (monitor_of(controller)->samples, node, sample)
		total +=
			integer_at(json_array_get(json_object_get(sample, "stages"), stage), field);
	return total;
}

// Each node counts from the order to start, which reaches all within a network delay.
uint64_t summary_duration(const struct controller *controller) {
	uint64_t first = NEVER;
	uint64_t last = 0;
	const char *node = NULL;
	json_t *sample = NULL;
	json_object_foreach (monitor_of(controller)->samples, node, sample) {
		if (json_object_get(sample, "first_record") != NULL)
			first = min_u64(first, integer_at(sample, "first_record"));
		last = max_u64(last, integer_at(sample, "last_record"));
	}
	return controller->earlier_time + last - min_u64(first, last);
}

// Adds each number in `part` to the same place in `total`.
static void add_up(json_t *total, json_t *part) {
	const char *key = NULL;
	json_t *value = NULL;
	json_object_foreach (part, key, value) {
		if (json_is_object(value))
			add_up(json_object_get(total, key), value);
		else
			add_integer(total, key, json_integer_value(value));
	}
}

static json_t *network(const struct controller *controller) {
	json_t *total = json_pack("{sisis{}}", "frames_sent", 0, "frames_resent", 0, "drops");
	const char *node = NULL;
	json_t *sample = NULL;
	json_object_foreach (monitor_of(controller)->samples, node, sample)
		add_up(total, json_object_get(sample, "network"));
	return total;
}

json_t *summary_json(const struct controller *controller) {
	const struct job *job = controller_job(controller);
	enum close_reason reason = controller->close_frame.reason;
	const char *status = reason == CLOSE_FINISHED ? "finished"
		: reason == CLOSE_STOPPED             ? "stopped"
						      : "failed";
	json_t *stages = json_array();
	for (uint32_t i = 0; i < job->stage_count; i++)
		json_array_append_new(
			stages,
			json_pack(
				"{sssIsI}", "name", job->stages[i].info.name, "records_in",
				summary_stage_total(controller, i, "records_in"), "records_out",
				summary_stage_total(controller, i, "records_out")));
	json_t *summary = json_pack(
		"{sssfsIsososo}", "status", status, "seconds",
		(double)summary_duration(controller) / SECOND, "restarts", controller->restarts,
		"stages", stages, "network", network(controller), "checkpoints",
		history_to_json(&controller->history, SIZE_MAX, true));
	json_object_set_new(
		summary, "findings", verdict_findings(&monitor_of(controller)->verdict));
	if (strcmp(status, "failed") == 0)
		json_object_set_new(summary, "error", json_from_text(controller->outcome.text));
	return summary;
}
