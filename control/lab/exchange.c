#include "control/lab/exchange.h"

#include "control/base/json.h"
#include "control/lab/testbed.h"
#include "control/lab/usage.h"
#include "control/monitor/summary.h"
#include "dataplane/base/units.h"

enum { SOURCE_STAGE, SINK_STAGE };

// NULL if `metrics` is.
static const struct sample *last_sample(const struct metrics *metrics, uint32_t node) {
	return metrics != NULL ? metrics->samples[node][SAMPLE_LAST] : NULL;
}

// How much a column's sum has grown on a node since `before`.
static double
growth(const struct controller *controller, const struct metrics *before, uint32_t node,
       enum sample_table table, uint32_t column) {
	return (double)sample_sum(
		       last_sample(monitor_of(controller)->current, node), table, column) -
		(double)sample_sum(last_sample(before, node), table, column);
}

static uint64_t
elapsed(const struct controller *controller, const struct metrics *before, uint32_t node) {
	uint64_t now = sample_time(last_sample(monitor_of(controller)->current, node));
	return now - min_u64(now, sample_time(last_sample(before, node)));
}

// Whether every node's sample is at least `time` later than its one in `before`, which may be NULL.
static bool
all_later(const struct controller *controller, const struct metrics *before, uint64_t time) {
	for (uint32_t node = 0; node < controller_job(controller)->node_count; node++)
		if (elapsed(controller, before, node) < max_u64(time, 1))
			return false;
	return true;
}

static json_t *about_node(const struct controller *controller, uint32_t node) {
	return sample_detail(last_sample(monitor_of(controller)->current, node), "about");
}

json_t *exchange_testbeds(const struct controller *controller) {
	json_t *testbeds = json_array();
	for (uint32_t node = 0; node < controller_job(controller)->node_count; node++)
		json_array_append(testbeds, about_node(controller, node));
	return testbeds;
}

static struct thread_usage worker_usage(const struct sample *sample, uint32_t worker) {
	const uint64_t *row = sample_row(sample, TABLE_WORKERS, worker);
	return row != NULL ? *(const struct thread_usage *)(row + WORKER_USAGE)
			   : (struct thread_usage){0};
}

void exchange_attach_usage(
	json_t *result, const struct controller *controller, const struct metrics *before) {
	const struct job *job = controller_job(controller);
	struct node_usage nodes[job->node_count];
	for (uint32_t node = 0; node < job->node_count; node++) {
		const struct sample *now = last_sample(monitor_of(controller)->current, node);
		nodes[node] = (struct node_usage){elapsed(controller, before, node)};
		for (uint32_t i = 0; i < job->nodes[node].worker_count; i++)
			usage_add_worker(
				&nodes[node], worker_usage(last_sample(before, node), i),
				worker_usage(now, i));
		usage_attach_noise(result, node_name(controller, node), nodes[node]);
	}
	if (json_object_get(result, "frames_per_second") != NULL)
		usage_attach_events(
			result, nodes, job->node_count, number_at(result, "frames_per_second"));
}

struct metrics *exchange_mark(const struct controller *controller, uint64_t warm_up) {
	return all_later(controller, NULL, warm_up) ? metrics_copy(monitor_of(controller)->current)
						    : NULL;
}

// The largest packet that all of this node's links carry.
static uint64_t path_mtu(const struct controller *controller) {
	const struct execution *execution = controller->attempt.execution;
	uint64_t mtu = controller_job(controller)->settings.network.mtu;
	struct link_cursor cursor = {0};
	for (const struct link *link;
	     execution != NULL && (link = execution_next_link(execution, &cursor)) != NULL;)
		mtu = min_u64(
			mtu,
			counter_get(&link->report.datagram_max) + port_overhead(link->route.ip));
	return mtu;
}

// Each node's rates use that node's own clock.
static json_t *measure(const struct controller *controller, const struct metrics *before) {
	const struct job *job = controller_job(controller);
	json_t *nodes = json_array();
	double records = 0, frames = 0, cycles = 0, seconds = 0;
	for (uint32_t node = 0; node < job->node_count; node++) {
		seconds = (double)elapsed(controller, before, node) / SECOND;
		// Only the source emits records, and only the sink takes them in.
		double sent = growth(controller, before, node, TABLE_TASKS, TASK_RECORDS_OUT);
		double received = growth(controller, before, node, TABLE_TASKS, TASK_RECORDS_IN);
		records += received / seconds;
		if (stage_runs_on(&job->stages[SOURCE_STAGE], node)) {
			const json_t *machine =
				json_object_get(about_node(controller, node), "machine");
			frames +=
				growth(controller, before, node, TABLE_LINKS, LINK_SENT) / seconds;
			cycles += number_at(machine, "tsc_hz") * job->nodes[node].worker_count;
		}
		json_array_append_new(
			nodes,
			json_pack(
				"{ss sf sf}", "name", node_name(controller, node),
				"sent_per_second", sent / seconds, "received_per_second",
				received / seconds));
	}
	const int64_t size = weir_option_integer(&job->stages[SOURCE_STAGE], "record-size");
	json_t *summary = summary_json(controller);
	json_t *result = json_pack(
		"{sf sf sf so sf so sI si sI so sb sO}", "records_per_second", records,
		"payload_gbps", records * 8 * (double)size / 1e9, "frames_per_second", frames,
		"cycles_per_frame",
		frames > 0 && job->node_count > 1 ? json_real(cycles / frames) : json_null(),
		"seconds", seconds, "nodes", nodes, "record_size", size, "channels",
		job->stages[SINK_STAGE].info.parallelism, "mtu", path_mtu(controller), "device",
		json_from_text(job_path_name(job, job->nodes)), "encrypted",
		job_path_is_encrypted(job), "network", json_object_get(summary, "network"));
	json_decref(summary);
	testbed_attach(result, exchange_testbeds(controller));
	exchange_attach_usage(result, controller, before);
	return result;
}

// Samples come at intervals of their own, so the nearest one is taken.
static void show_interval(struct exchange_meter *meter, const struct controller *controller) {
	const struct metrics *start = meter->shown != NULL ? meter->shown : meter->before;
	if (meter->interval == 0 ||
	    !all_later(
		    controller, start,
		    meter->interval - min_u64(meter->interval, SAMPLE_INTERVAL / 2)))
		return;
	json_t *figures = measure(controller, start);
	json_object_del(figures, "rig");
	json_object_del(figures, "caveats");
	json_object_set_new(
		figures, "elapsed",
		json_real((double)elapsed(controller, meter->before, 0) / SECOND));
	meter->show(meter->context, figures);
	json_decref(figures);
	metrics_release(meter->shown);
	meter->shown = metrics_copy(monitor_of(controller)->current);
}

uint64_t exchange_observe(void *context, struct controller *controller) {
	struct exchange_meter *meter = context;
	if (meter->result != NULL)
		return NEVER;
	if (controller->phase != CONTROLLER_RUNNING) { // an interrupted run keeps what it has
		if (meter->before != NULL && all_later(controller, meter->before, 1))
			meter->result = measure(controller, meter->before);
	} else if (meter->before == NULL) {
		meter->before = exchange_mark(controller, meter->warm_up);
	} else if (!all_later(controller, meter->before, meter->duration)) {
		show_interval(meter, controller);
	} else {
		show_interval(meter, controller);
		meter->result = measure(controller, meter->before);
		controller_leave(controller, CLOSE_FINISHED, "%s", "");
	}
	return NEVER;
}
