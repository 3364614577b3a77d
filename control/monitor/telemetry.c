#include "control/monitor/telemetry.h"

#include "control/base/text.h"
#include "control/diagnosis/diagnosis.h"

#include <math.h>
#include <rte_telemetry.h>
#include <rte_version.h>
#include <stdlib.h>

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

// DPDK's callbacks take no context, and cannot be unregistered.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct publisher *served;

static void add_text(struct rte_tel_data *data, const char *name, const char *text) {
	char cut[RTE_TEL_MAX_STRING_LEN];
	rte_tel_data_add_dict_string(data, name, text_escape(cut, sizeof(cut), text));
}

static void summarise(struct rte_tel_data *data, const struct metrics *metrics) {
	const struct job *job = metrics->index->job;
	double records = 0;
	double backpressured = 0;
	for (uint32_t i = 0; i < job->stage_count; i++) {
		struct stage_load load = stage_load(last_second(metrics), &job->stages[i]);
		records += job->stages[i].traits & WEIR_SOURCE ? load.records_out : 0;
		backpressured = fmax(backpressured, load.backpressured);
	}
	rte_tel_data_start_dict(data);
	add_text(data, "name", job->name);
	add_text(data, "status", metrics->running ? "running" : "waiting");
	rte_tel_data_add_dict_uint(data, "seconds", metrics->time / SECOND);
	rte_tel_data_add_dict_uint(data, "records_per_second", (uint64_t)records);
	rte_tel_data_add_dict_uint(data, "backpressured_percent", (uint64_t)(100 * backpressured));
	rte_tel_data_add_dict_uint(data, "restarts", metrics->restarts);
	rte_tel_data_add_dict_uint(data, "checkpoints_completed", metrics->checkpoints_completed);
	rte_tel_data_add_dict_uint(data, "checkpoints_failed", metrics->checkpoints_failed);
	struct findings findings = diagnose(metrics, false).findings;
	const struct weir_stage *stage = findings.count > 0 ? finding_stage(findings.items) : NULL;
	add_text(data, "cause", findings.count > 0 ? cause_name(findings.items->cause) : "");
	add_text(data, "stage", stage != NULL ? stage->info.name : "");
	free(findings.items);
}

static int answer(const char *command, const char *parameters, struct rte_tel_data *data) {
	(void)command, (void)parameters;
	pthread_mutex_lock(&lock);
	struct metrics *metrics = served != NULL ? publisher_take(served, false) : NULL;
	int result = metrics != NULL ? 0 : -1;
	if (metrics != NULL)
		summarise(data, metrics);
	metrics_release(metrics);
	pthread_mutex_unlock(&lock);
	return result;
}

void telemetry_serve(struct publisher *publisher) {
	if (publisher != NULL)
		rte_telemetry_register_cmd(
			"/weir/job", answer, "Returns a summary of the job. Takes no parameters");
	pthread_mutex_lock(&lock);
	served = publisher;
	pthread_mutex_unlock(&lock);
}
