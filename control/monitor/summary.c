#include "control/monitor/summary.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/monitor/views.h"

#include <stdlib.h>

// Each node's times count from the order to start, which reaches all within a network delay.
static void add_sample(struct job_totals *totals, const struct sample *sample) {
	totals->first_record = min_u64(totals->first_record, sample->head.first_record);
	totals->last_record = max_u64(totals->last_record, sample->head.last_record);
	totals->frames_sent += sample_sum(sample, TABLE_LINKS, LINK_SENT);
	totals->frames_resent += sample_sum(sample, TABLE_LINKS, LINK_RESENT);
	totals->frames_handed_off += sample_sum(sample, TABLE_WORKERS, WORKER_HANDED_OFF);
	for (int reason = 0; reason < DROP_REASON_COUNT; reason++)
		totals->drops[reason] += sample_sum(sample, TABLE_WORKERS, WORKER_DROPS + reason);
}

static void add_logged(struct job_totals *totals, const json_t *logged) {
	const json_t *stages = json_object_get(logged, "stages");
	const json_t *network = json_object_get(logged, "network");
	if (json_object_get(logged, "first_record") != NULL)
		totals->first_record =
			min_u64(totals->first_record, integer_at(logged, "first_record"));
	totals->last_record = max_u64(totals->last_record, integer_at(logged, "last_record"));
	for (uint32_t i = 0; i < STAGES_MAX; i++) {
		totals->records_in[i] += integer_at(json_array_get(stages, i), "records_in");
		totals->records_out[i] += integer_at(json_array_get(stages, i), "records_out");
	}
	totals->frames_sent += integer_at(network, "frames_sent");
	totals->frames_resent += integer_at(network, "frames_resent");
	totals->frames_handed_off += integer_at(network, "frames_handed_off");
	for (int reason = 0; reason < DROP_REASON_COUNT; reason++)
		totals->drops[reason] +=
			integer_at(json_object_get(network, "drops"), drop_names[reason]);
}

struct job_totals job_totals(const struct controller *controller) {
	const struct job *job = controller_job(controller);
	const struct metrics *metrics = monitor_of(controller)->current;
	json_t *logged = monitor_of(controller)->logged_totals;
	struct job_totals totals = {NEVER};
	const char *name = NULL;
	const json_t *part = NULL;
	json_object_foreach (logged, name, part)
		add_logged(&totals, part);
	for (uint32_t node = 0; logged == NULL && node < job->node_count; node++)
		if (metrics->samples[node][SAMPLE_LAST] != NULL)
			add_sample(&totals, metrics->samples[node][SAMPLE_LAST]);
	for (uint32_t i = 0; logged == NULL && i < job->stage_count; i++) {
		totals.records_in[i] = stage_total(metrics, &job->stages[i], TASK_RECORDS_IN);
		totals.records_out[i] = stage_total(metrics, &job->stages[i], TASK_RECORDS_OUT);
	}
	totals.first_record = min_u64(totals.first_record, totals.last_record);
	totals.duration = controller->earlier_time + totals.last_record - totals.first_record;
	return totals;
}

// Adds "stages" and "network" to the object, and returns it.
static json_t *put_counts(json_t *object, const struct job *job, const struct job_totals *totals) {
	json_t *stages = json_array();
	for (uint32_t i = 0; i < job->stage_count; i++)
		json_array_append_new(
			stages,
			json_pack(
				"{ss sI sI}", "name", job->stages[i].info.name, "records_in",
				totals->records_in[i], "records_out", totals->records_out[i]));
	json_t *network = json_pack(
		"{sI sI so sI}", "frames_sent", totals->frames_sent, "frames_resent",
		totals->frames_resent, "drops", view_drops(totals->drops), "frames_handed_off",
		totals->frames_handed_off);
	json_object_set_new(object, "stages", stages);
	json_object_set_new(object, "network", network);
	return object;
}

json_t *job_totals_for_log(const struct controller *controller) {
	const struct job *job = controller_job(controller);
	const struct job_totals totals = job_totals(controller);
	json_t *times = json_pack(
		"{sI sI}", "first_record", totals.first_record, "last_record", totals.last_record);
	return json_pack("{so}", job->nodes[0].name, put_counts(times, job, &totals));
}

json_t *summary_json(const struct controller *controller) {
	enum close_reason reason = controller->close_frame.reason;
	const char *status = reason == CLOSE_FINISHED ? "finished"
		: reason == CLOSE_STOPPED             ? "stopped"
						      : "failed";
	const struct job_totals totals = job_totals(controller);
	json_t *summary = json_pack(
		"{ss sf sI}", "status", status, "seconds", (double)totals.duration / SECOND,
		"restarts", controller->restarts);
	put_counts(summary, controller_job(controller), &totals);
	json_object_set_new(
		summary, "checkpoints", history_to_json(&controller->history, SIZE_MAX, true));
	struct findings findings = final_findings_select(&monitor_of(controller)->final_findings);
	json_object_set_new(summary, "findings", findings_to_json(&findings));
	free(findings.items);
	if (reason != CLOSE_FINISHED && reason != CLOSE_STOPPED)
		json_object_set_new(summary, "error", json_from_text(controller->outcome.text));
	return summary;
}
