// Checks the accounting of credits and buffers, which must add up at every moment.
#include "tests/sim/sim.h"

#include <criterion/criterion.h>

// Criterion reports each assertion to its runner, which is too slow for these.
#define REQUIRE(condition) \
	do { \
		if (!(condition)) \
			cr_assert_fail("seed %lu: %s", sim->config.seed, #condition); \
	} while (0)

static const struct execution *execution_of(const struct sim *sim, uint32_t node) {
	return sim->nodes[node].controller != NULL ? sim->nodes[node].controller->attempt.execution
						   : NULL;
}

struct task *sim_task(const struct sim *sim, uint32_t stage, uint32_t index) {
	const struct execution *execution =
		execution_of(sim, sim->job->stages[stage].places[index].node);
	return execution != NULL ? *execution_find(execution, stage, index) : NULL;
}

// Each worker audits its own streams. This compares the two ends of each channel.
static void audit_channels(
	const struct sim *sim, const struct writer *writer, const struct execution *execution) {
	for (uint32_t i = 0; i < writer->pool.stream_count; i++) {
		const struct channel_address address = writer->addresses[i];
		const struct task *consumer = sim_task(sim, address.stage, address.task);
		if (consumer == NULL || consumer->handle.info.run->epoch != execution->run.epoch ||
		    execution->run.epoch == 0)
			continue;
		const struct send_stream *out = &writer->pool.streams[i];
		const struct receive_stream *in = &consumer->inputs[address.channel].stream;
		REQUIRE(sequence_gap(in->limit, out->credit.limit) >= 0);
		REQUIRE(sequence_gap(out->sent, in->received) >= 0);
	}
}

void sim_audit(const struct sim *sim) {
	for (uint32_t node = 0; node < sim->job->node_count; node++) {
		const struct execution *execution = execution_of(sim, node);
		for (uint32_t i = 0; execution != NULL && i < execution->task_count; i++)
			audit_channels(sim, &execution->tasks[i]->writer, execution);
	}
	REQUIRE(sim_drops(sim, DROP_NO_MBUF) == 0);
	REQUIRE(sim_drops(sim, DROP_NO_CREDIT) == 0);
	REQUIRE(sim_drops(sim, DROP_MALFORMED) == 0);
}

uint64_t sim_drops(const struct sim *sim, enum drop_reason reason) {
	uint64_t drops = 0;
	for (uint32_t node = 0; node < sim->job->node_count; node++) {
		const struct execution *execution = execution_of(sim, node);
		for (uint32_t i = 0; execution != NULL && i < execution->worker_count; i++)
			drops += counter_get(&execution->transports[i]->drops[reason]) +
				counter_get(&execution->transports[i]->config.port->drops[reason]);
	}
	return drops;
}

uint64_t sim_link_total(const struct sim *sim, size_t offset) {
	uint64_t total = 0;
	for (uint32_t node = 0; node < sim->job->node_count; node++) {
		const struct execution *execution = execution_of(sim, node);
		struct link_cursor cursor = {0};
		for (const struct link *link;
		     execution != NULL && (link = execution_next_link(execution, &cursor)) != NULL;)
			total += counter_get(
				(const counter *)((const char *)&link->report + offset));
	}
	return total;
}
