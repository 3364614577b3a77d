#include "control/lab/exchange.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/lab/testbed.h"
#include "control/metrics/monitor.h"
#include "control/metrics/summary.h"
#include "dataplane/base/units.h"

enum { SOURCE_STAGE, SINK_STAGE };

static double records_of(const json_t *sample, uint32_t stage, const char *field) {
	return number_at(json_array_get(json_object_get(sample, "stages"), stage), field);
}

static double frames_of(const json_t *sample) {
	return number_at(json_object_get(sample, "network"), "frames_sent");
}

// Whether every node's sample is at least `time` later than its one in `before`, which may be NULL.
static bool all_later(const struct controller *controller, const json_t *before, uint64_t time) {
	for (uint32_t node = 0; node < controller_job(controller)->node_count; node++) {
		const char *name = node_name(controller, node);
		if (integer_at(json_object_get(monitor_of(controller)->samples, name), "time") <
		    integer_at(json_object_get(before, name), "time") + max_u64(time, 1))
			return false;
	}
	return true;
}

json_t *exchange_rigs(const struct controller *controller) {
	json_t *rigs = json_array();
	for (uint32_t node = 0; node < controller_job(controller)->node_count; node++)
		json_array_append(
			rigs,
			json_object_get(
				json_object_get(
					monitor_of(controller)->samples,
					node_name(controller, node)),
				"about"));
	return rigs;
}

// Each node's counts are set against its own clock.
static json_t *
measure_nodes(const struct exchange_meter *meter, const struct controller *controller) {
	const struct job *job = controller_job(controller);
	json_t *nodes = json_array();
	double records = 0, frames = 0, cycles = 0, seconds = 0;
	for (uint32_t node = 0; node < job->node_count; node++) {
		const json_t *before = json_object_get(meter->before, node_name(controller, node));
		const json_t *after = json_object_get(
			monitor_of(controller)->samples, node_name(controller, node));
		seconds = (number_at(after, "time") - number_at(before, "time")) / SECOND;
		double sent = records_of(after, SOURCE_STAGE, "records_out") -
			records_of(before, SOURCE_STAGE, "records_out");
		double received = records_of(after, SINK_STAGE, "records_in") -
			records_of(before, SINK_STAGE, "records_in");
		records += received / seconds;
		if (stage_runs_on(&job->stages[SOURCE_STAGE], node)) {
			const json_t *machine =
				json_object_get(json_object_get(after, "about"), "machine");
			frames += (frames_of(after) - frames_of(before)) / seconds;
			cycles += number_at(machine, "tsc_hz") * job->nodes[node].worker_count;
		}
		json_array_append_new(
			nodes,
			json_pack(
				"{ss sf sf}", "name", node_name(controller, node),
				"sent_per_second", sent / seconds, "received_per_second",
				received / seconds));
	}
	double bits = 8.0 * (double)weir_option_integer(&job->stages[SOURCE_STAGE], "record-size");
	return json_pack(
		"{sf sf sf so sf so}", "records_per_second", records, "payload_gbps",
		records * bits / 1e9, "frames_per_second", frames, "cycles_per_frame",
		frames > 0 && job->node_count > 1 ? json_real(cycles / frames) : json_null(),
		"seconds", seconds, "nodes", nodes);
}

static json_t *measure(const struct exchange_meter *meter, const struct controller *controller) {
	const struct job *job = controller_job(controller);
	json_t *summary = summary_json(controller);
	json_t *result = measure_nodes(meter, controller);
	json_object_update_new(
		result,
		json_pack(
			"{sI si sI so sb sO}", "record_size",
			weir_option_integer(&job->stages[SOURCE_STAGE], "record-size"), "channels",
			job->stages[SINK_STAGE].info.parallelism, "mtu", job->settings.network.mtu,
			"device", json_from_text(job->nodes[0].device), "encrypted",
			job->settings.security.key_file != NULL, "network",
			json_object_get(summary, "network")));
	json_decref(summary);
	rig_attach(result, exchange_rigs(controller));
	return result;
}

uint64_t exchange_observe(void *context, struct controller *controller) {
	struct exchange_meter *meter = context;
	if (meter->result != NULL)
		return NEVER;
	if (controller->phase != CONTROLLER_RUNNING) { // an interrupted run keeps what it has
		if (meter->before != NULL && all_later(controller, meter->before, 1))
			meter->result = measure(meter, controller);
	} else if (meter->before == NULL) {
		if (all_later(controller, NULL, meter->warm_up))
			meter->before = json_copy(monitor_of(controller)->samples);
	} else if (all_later(controller, meter->before, meter->duration)) {
		meter->result = measure(meter, controller);
		controller_leave(controller, CLOSE_FINISHED, "%s", "");
	}
	return NEVER;
}
