#include "control/metrics/telemetry.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/metrics/views.h"

#include <math.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

// DPDK's callbacks take no context, and cannot be unregistered.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct showcase *served;

static void add_text(struct rte_tel_data *data, const char *name, const char *text) {
	char cut[RTE_TEL_MAX_STRING_LEN];
	rte_tel_data_add_dict_string(data, name, text_escape(cut, sizeof(cut), text));
}

static void summarise(struct rte_tel_data *data, const struct picture *picture) {
	const struct job *job = picture->roster->job;
	const json_t *finding = json_array_get(json_object_get(picture->diagnosis, "findings"), 0);
	json_t *point = view_point(picture);
	double records = 0;
	double held = 0;
	for (uint32_t i = 0; i < job->stage_count; i++) {
		if (job->stages[i].traits & WEIR_SOURCE)
			records += json_number_value(
				json_array_get(json_object_get(point, "records"), i));
		held =
			fmax(held,
		             json_number_value(
				     json_array_get(json_object_get(point, "backpressured"), i)));
	}
	json_decref(point);
	rte_tel_data_start_dict(data);
	add_text(data, "name", job->name);
	add_text(data, "status", picture->running ? "running" : "waiting");
	rte_tel_data_add_dict_uint(data, "seconds", picture->time / SECOND);
	rte_tel_data_add_dict_uint(data, "records_per_second", (uint64_t)records);
	rte_tel_data_add_dict_uint(data, "backpressured_percent", (uint64_t)(100 * held));
	rte_tel_data_add_dict_uint(data, "restarts", picture->restarts);
	rte_tel_data_add_dict_uint(data, "checkpoints_completed", picture->checkpoints_completed);
	rte_tel_data_add_dict_uint(data, "checkpoints_failed", picture->checkpoints_failed);
	add_text(data, "cause", text_at(finding, "cause"));
	add_text(data, "stage", text_at(finding, "stage"));
}

static int answer(const char *command, const char *parameters, struct rte_tel_data *data) {
	(void)command, (void)parameters;
	pthread_mutex_lock(&lock);
	struct picture *picture = served != NULL ? showcase_take(served, false) : NULL;
	int result = picture != NULL ? 0 : -1;
	if (picture != NULL)
		summarise(data, picture);
	picture_release(picture);
	pthread_mutex_unlock(&lock);
	return result;
}

void telemetry_serve(struct showcase *showcase) {
	if (showcase != NULL)
		rte_telemetry_register_cmd(
			"/weir/job", answer, "Returns a summary of the job. Takes no parameters");
	pthread_mutex_lock(&lock);
	served = showcase;
	pthread_mutex_unlock(&lock);
}
