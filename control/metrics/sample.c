#include "control/metrics/sample.h"

#include "control/base/json.h"
#include "control/metrics/reading.h"
#include "dataplane/base/units.h"

struct stage_sum {
	uint64_t records_in;
	uint64_t records_out;
	uint64_t exclusive;
	uint64_t exclusive_used;
	uint64_t floating;
	uint64_t floating_used;
	uint64_t output;
	uint64_t output_used;
	uint64_t channels;
};

static void add_task(struct stage_sum *sum, const struct task *task) {
	const struct send_pool *output = &task->writer.pool;
	sum->records_in += counter_get(&task->counters.records_in);
	sum->records_out += counter_get(&task->counters.records_out);
	sum->output +=
		output->stream_count > 0 ? output->stream_count + output->config.shared_max : 0;
	sum->output_used += counter_get(&output->frames_held);
	sum->channels += task->handle.info.channel_count;
	for (const struct gate *gate = task->gates; gate < task->gates + task->gate_count; gate++) {
		sum->exclusive += gate->credits.exclusive * gate->channel_count;
		sum->exclusive_used += counter_get(&gate->credits.exclusive_used);
		sum->floating += gate->credits.floating;
		sum->floating_used += counter_get(&gate->credits.floating_used);
	}
}

static json_t *sample_stages(const struct execution *execution) {
	json_t *stages = json_array();
	uint32_t next = 0;
	for (uint32_t stage = 0; stage < execution->plan->job->stage_count; stage++) {
		struct stage_sum sum = {0};
		for (; next < execution->task_count &&
		     execution->tasks[next]->handle.info.stage->info.index == stage;
		     next++)
			add_task(&sum, execution->tasks[next]);
		json_array_append_new(
			stages,
			json_pack(
				"{sIsIsIsIsIsIsIsIsI}", "records_in", sum.records_in, "records_out",
				sum.records_out, "channels", sum.channels, "exclusive",
				sum.exclusive, "exclusive_used", sum.exclusive_used, "floating",
				sum.floating, "floating_used", sum.floating_used, "output",
				sum.output, "output_used", sum.output_used));
	}
	return stages;
}

static json_t *sample_network(const struct execution *execution) {
	uint64_t sent = 0;
	uint64_t resent = 0;
	uint64_t handed_off = 0;
	struct link_cursor cursor = {0};
	for (const struct link *link; (link = execution_next_link(execution, &cursor)) != NULL;) {
		sent += counter_get(&link->report.frames_sent);
		resent += counter_get(&link->report.frames_resent);
	}
	json_t *drops = json_object();
	for (uint32_t i = 0; i < execution->worker_count; i++) {
		const struct transport *transport = execution->transports[i];
		handed_off += counter_get(&transport->handed_off);
		for (int reason = 0; reason < DROP_REASON_COUNT; reason++) {
			uint64_t count = transport_drops(transport, reason);
			if (count > 0)
				add_integer(drops, drop_names[reason], count);
		}
	}
	return json_pack(
		"{sIsIsIso}", "frames_sent", sent, "frames_resent", resent, "frames_handed_off",
		handed_off, "drops", drops);
}

json_t *sample_execution(const struct execution *execution, uint64_t start, uint64_t now) {
	uint64_t first = NEVER;
	uint64_t last = start;
	for (uint32_t i = 0; i < execution->task_count; i++) {
		const struct task_counters *counters = &execution->tasks[i]->counters;
		if (counter_get(&counters->first_record_at) != 0)
			first = min_u64(
				first, max_u64(counter_get(&counters->first_record_at), start));
		last = max_u64(last, counter_get(&counters->last_record_at));
	}
	json_t *sample = json_pack(
		"{sIsoso}", "time", now - start, "stages", sample_stages(execution), "network",
		sample_network(execution));
	if (first != NEVER) {
		set_integer(sample, "first_record", first - start);
		set_integer(sample, "last_record", last - start);
	}
	return sample;
}
