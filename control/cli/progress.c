#include "control/cli/progress.h"

#include "control/base/human.h"
#include "control/cli/console.h"
#include "control/cli/findings.h"
#include "dataplane/base/log.h"

#include <inttypes.h>
#include <stdlib.h>

#define UPDATE_INTERVAL (200 * MILLISECOND)

static uint64_t records_read(const struct job *job, const struct job_totals *totals) {
	uint64_t records = 0;
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (job->stages[i].traits & WEIR_SOURCE)
			records += totals->records_out[i];
	return records;
}

static struct human rate(uint64_t count, uint64_t duration) {
	return human_rate(ratio_of((double)count * SECOND, (double)duration));
}

uint64_t progress_update(struct progress *progress, const struct controller *controller) {
	if (controller->phase != CONTROLLER_RUNNING) {
		console_status(NULL);
		return NEVER;
	}
	uint64_t due =
		max_u64(progress->shown_at, controller->attempt.started_at) + UPDATE_INTERVAL;
	if (controller->now < due)
		return due;
	const struct job *job = controller_job(controller);
	const struct job_totals totals = job_totals(controller);
	uint64_t records = records_read(job, &totals);
	struct human recent =
		rate(records - min_u64(records, progress->records),
	             totals.duration - min_u64(totals.duration, progress->duration));
	struct phrase line = phrase(
		"%s record%s, %s, %s", human_count((double)records).text, plural(records),
		recent.text, human_duration(controller->now - controller->first_started_at).text);
	console_status(line.text);
	for (uint32_t i = 0; i < job->stage_count; i++)
		for (int column = TASK_OUTPUT; column <= TASK_FLOATING_USED; column++)
			progress->buffers[i][column] += (double)stage_total(
				monitor_of(controller)->current, &job->stages[i], column);
	progress->shown_at = controller->now;
	progress->records = records;
	progress->duration = totals.duration;
	return controller->now + UPDATE_INTERVAL;
}

static void report_buffers(const struct plan *plan, uint32_t stage, const double *sums) {
	const char *name = plan->job->stages[stage].info.name;
	uint64_t channels =
		(uint64_t)plan->stages[stage].inputs * plan->job->stages[stage].info.parallelism;
	double output = 100 * ratio_of(sums[TASK_OUTPUT_USED], sums[TASK_OUTPUT]);
	if (output >= 1)
		log_line(
			LOG_NOTE, "stage %s: its output buffers were %.0f%% full on average", name,
			output);
	if (channels > 0)
		log_line(
			LOG_NOTE,
			"stage %s: the buffers of its %s were %.0f%% full on average, and the "
			"spare ones that they share %.0f%%",
			name, human_many(channels, "input channel").text,
			100 * ratio_of(sums[TASK_EXCLUSIVE_USED], sums[TASK_EXCLUSIVE]),
			100 * ratio_of(sums[TASK_FLOATING_USED], sums[TASK_FLOATING]));
}

void progress_report(const struct progress *progress, const struct controller *controller) {
	const struct job *job = controller_job(controller);
	const struct job_totals totals = job_totals(controller);
	uint64_t records = records_read(job, &totals);
	// After a restore, the count includes what earlier processes read but the duration does
	// not, so there is no rate to give.
	if (controller->run.restored != 0)
		log_line(
			LOG_NOTE, "finished: %s in all, having gone on from checkpoint %" PRIu64,
			human_many(records, "record").text, controller->run.restored);
	else
		log_line(
			LOG_NOTE, "finished: %s in %s, %s", human_many(records, "record").text,
			human_duration(totals.duration).text, rate(records, totals.duration).text);
	// The buffers of a job that ended before the first update were never measured.
	for (uint32_t stage = 0; progress->shown_at != 0 && stage < job->stage_count; stage++)
		report_buffers(controller->plan, stage, progress->buffers[stage]);
}

void progress_report_findings(const struct controller *controller) {
	const struct final_findings *final = &monitor_of(controller)->final_findings;
	struct findings findings = final_findings_select(final);
	json_t *shown = findings_to_json(&findings); // as `weir diagnose` gets them
	for (uint32_t i = 0; i < findings.count; i++) {
		log_line(LOG_NOTE, "verdict: %s", finding_headline(json_array_get(shown, i)).text);
		log_line(LOG_NOTE, "  %s", findings.items[i].evidence.text);
		log_line(LOG_NOTE, "  %s", findings.items[i].advice);
	}
	if (findings.count == 0 && final->time > 0)
		log_line(LOG_NOTE, "verdict: no findings");
	json_decref(shown);
	free(findings.items);
}
