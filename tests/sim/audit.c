// The books that must balance at every moment.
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

struct weir_task *sim_task(const struct sim *sim, uint32_t stage, uint32_t index) {
	const struct execution *execution =
		execution_of(sim, sim->job->stages[stage].places[index].node);
	return execution != NULL ? *execution_find(execution, stage, index) : NULL;
}

static uint32_t length_of(const struct list *list) {
	uint32_t length = 0;
	LIST_EACH (node, list)
		length++;
	return length;
}

static void audit_gate(const struct sim *sim, const struct gate *gate) {
	uint32_t lent = 0;
	uint32_t queued = 0;
	for (const struct input_channel *in = gate->channels;
	     in < gate->channels + gate->channel_count; in++) {
		uint32_t buffers = gate->exclusive + in->borrowed;
		REQUIRE(in->limit - in->sender.returned - in->consumed == buffers);
		REQUIRE(length_of(&in->queue) == in->received - in->consumed);
		REQUIRE(length_of(&in->queue) + length_of(&in->early) <= buffers);
		lent += in->borrowed;
		queued += in->received - in->consumed;
	}
	REQUIRE(lent <= gate->floating && lent + gate->unlent == gate->floating);
	REQUIRE(counter_get(&gate->exclusive_used) + counter_get(&gate->floating_used) == queued);
}

static void audit_output(
	const struct sim *sim, const struct send_pool *output, const struct execution *execution) {
	uint32_t shared = 0;
	for (const struct send_stream *out = output->channels;
	     out < output->channels + output->channel_count; out++) {
		shared += out->held - (out->held > 0);
		REQUIRE(length_of(&out->backlog) == out->status.sealed - out->sent);
		REQUIRE(sequence_gap(out->credit.limit, out->sent + out->status.returned) >= 0);
		const struct weir_task *consumer =
			sim_task(sim, out->address.stage, out->address.task);
		if (consumer == NULL || consumer->info.run->epoch != execution->run.epoch ||
		    execution->run.epoch == 0)
			continue;
		const struct input_channel *in = &consumer->inputs[out->address.channel];
		REQUIRE(sequence_gap(in->limit, out->credit.limit) >= 0);
		REQUIRE(sequence_gap(out->sent, in->received) >= 0);
	}
	REQUIRE(shared == output->shared && shared <= output->shared_max);
}

void sim_audit(const struct sim *sim) {
	for (uint32_t node = 0; node < sim->job->node_count; node++) {
		const struct execution *execution = execution_of(sim, node);
		for (uint32_t i = 0; execution != NULL && i < execution->task_count; i++) {
			const struct weir_task *task = execution->tasks[i];
			for (uint32_t gate = 0; gate < task->gate_count; gate++)
				audit_gate(sim, &task->gates[gate]);
			audit_output(sim, &task->writer.output, execution);
		}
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
