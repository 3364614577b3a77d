#include "control/cli/progress.h"

#include "control/base/human.h"
#include "control/base/json.h"
#include "control/cli/console.h"
#include "control/cli/findings.h"
#include "control/metrics/monitor.h"
#include "control/metrics/summary.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <inttypes.h>

#define UPDATE_INTERVAL (200 * MILLISECOND)

enum { USE_OUTPUT, USE_EXCLUSIVE, USE_FLOATING };

static uint64_t records_read(const struct controller *controller) {
	const struct job *job = controller_job(controller);
	uint64_t records = 0;
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (job->stages[i].traits & WEIR_SOURCE)
			records += summary_stage_total(controller, i, "records_out");
	return records;
}

static double per_second(uint64_t count, uint64_t duration) {
	return duration > 0 ? (double)count * SECOND / (double)duration : 0;
}

static void add_buffer_use(struct progress *progress, const struct controller *controller) {
	static const char *const fields[][2] = {
		[USE_OUTPUT] = {"output_used", "output"},
		[USE_EXCLUSIVE] = {"exclusive_used", "exclusive"},
		[USE_FLOATING] = {"floating_used", "floating"},
	};
	for (uint32_t stage = 0; stage < controller_job(controller)->stage_count; stage++) {
		for (size_t i = 0; i < COUNT_OF(fields); i++) {
			progress->stages[stage].used[i] +=
				(double)summary_stage_total(controller, stage, fields[i][0]);
			progress->stages[stage].total[i] +=
				(double)summary_stage_total(controller, stage, fields[i][1]);
		}
	}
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
	uint64_t records = records_read(controller);
	uint64_t duration = summary_duration(controller);
	char line[192];
	snprintf(
		line, sizeof(line), "%s record%s, %s, %s", human_count((double)records).text,
		plural(records),
		human_rate(per_second(
				   records - min_u64(records, progress->records),
				   duration - min_u64(duration, progress->duration)))
			.text,
		human_duration(controller->now - controller->first_started_at).text);
	console_status(line);
	add_buffer_use(progress, controller);
	progress->shown_at = controller->now;
	progress->records = records;
	progress->duration = duration;
	return controller->now + UPDATE_INTERVAL;
}

static double percent(const struct buffer_use *use, int kind) {
	return use->total[kind] > 0 ? 100 * use->used[kind] / use->total[kind] : 0;
}

static void report_buffer_use(
	const struct buffer_use *use, const struct controller *controller, uint32_t stage) {
	const char *name = controller_job(controller)->stages[stage].info.name;
	if (percent(use, USE_OUTPUT) >= 1)
		log_line(
			LOG_NOTE, "stage %s: on average, %.0f%% of its output buffers were in use",
			name, percent(use, USE_OUTPUT));
	if (use->total[USE_EXCLUSIVE] > 0)
		log_line(
			LOG_NOTE,
			"stage %s: %s; on average, %.0f%% of its exclusive and %.0f%% of its "
			"floating input buffers were in use",
			name,
			human_many(
				summary_stage_total(controller, stage, "channels"), "input channel")
				.text,
			percent(use, USE_EXCLUSIVE), percent(use, USE_FLOATING));
}

void progress_report(const struct progress *progress, const struct controller *controller) {
	const struct job *job = controller_job(controller);
	uint64_t duration = summary_duration(controller);
	// The count includes what earlier processes read, and the duration does not.
	if (controller->run.restored != 0)
		log_line(
			LOG_NOTE, "finished: %s in all, having gone on from checkpoint %" PRIu64,
			human_many(records_read(controller), "record").text,
			controller->run.restored);
	else
		log_line(
			LOG_NOTE, "finished: %s in %s, %s",
			human_many(records_read(controller), "record").text,
			human_duration(duration).text,
			human_rate(per_second(records_read(controller), duration)).text);
	// A job that was over before the first sample has no buffer use to speak of.
	for (uint32_t stage = 0; progress->shown_at != 0 && stage < job->stage_count; stage++)
		report_buffer_use(&progress->stages[stage], controller, stage);
}

void progress_report_findings(const struct controller *controller) {
	json_t *findings = verdict_findings(&monitor_of(controller)->verdict);
	for (size_t i = 0; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);
		log_line(LOG_NOTE, "verdict: %s", finding_headline(finding).text);
		log_line(LOG_NOTE, "  %s", text_at(finding, "evidence"));
		log_line(LOG_NOTE, "  %s", text_at(finding, "advice"));
	}
	if (json_array_size(findings) == 0 && monitor_of(controller)->verdict.time > 0)
		log_line(LOG_NOTE, "verdict: no findings");
	json_decref(findings);
}
