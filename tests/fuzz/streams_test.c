// fuzz_streams on seeded inputs whose frames are well-formed, but have any values.
#include "tests/fuzz/streams.h"

#include "dataplane/base/units.h"

#include <criterion/criterion.h>

struct script {
	uint8_t bytes[1024];
	size_t size;
	unsigned short seed[3];
};

static void put(struct script *script, const void *data, size_t size) {
	memcpy(script->bytes + script->size, data, size);
	script->size += size;
}

static void put_step(struct script *script, uint8_t choices, uint8_t size) {
	put(script, &(struct fuzz_step){choices, size}, sizeof(struct fuzz_step));
}

static void put_control(struct script *script, uint8_t type, const void *frame, size_t size) {
	put_step(script, FORGE_CONTROL, 1 + size);
	put(script, &type, 1);
	put(script, frame, size);
}

static uint32_t below(struct script *script, uint32_t limit) {
	return nrand48(script->seed) % limit;
}

// Mostly small, and otherwise near a point where counts wrap.
static uint32_t number(struct script *script) {
	static const uint32_t bases[] = {0, 0, 0, 0, 0, 0, 30, INT32_MAX - 1, UINT32_MAX - 2};
	return bases[below(script, COUNT_OF(bases))] + below(script, 2) * below(script, 5);
}

static void put_status(struct script *script) {
	struct WIRE_PACKED {
		uint8_t name_size;
		struct wire_status status;
		uint64_t event;
	} open = {0};
	open.status.stream = below(script, 4);
	open.status.sealed = number(script);
	open.status.returned = number(script);
	open.status.event = number(script);
	open.status.end = below(script, 2) * below(script, STREAM_END_KINDS);
	open.status.starters = number(script);
	open.status.wanted = number(script);
	open.status.event_size = sizeof(open.event);
	put_control(script, CONTROL_OPEN, &open, sizeof(open));
}

static void put_credit(struct script *script) {
	struct wire_credit credit = {below(script, 3)};
	credit.limit = number(script);
	credit.fill = number(script);
	credit.backlog_max = number(script);
	credit.recalls = number(script);
	credit.event_taken = number(script);
	credit.closed = below(script, 2) * below(script, STREAM_CLOSE_KINDS);
	credit.released = credit.closed != STREAM_READING && below(script, 2);
	put_control(script, CONTROL_CREDIT, &credit, sizeof(credit));
}

static void put_data(struct script *script) {
	struct wire_data data = {below(script, 3)};
	data.sequence = number(script);
	data.backlog = number(script);
	data.starters = number(script);
	const uint32_t message[] = {number(script), 0};
	const size_t size = 1 + below(script, sizeof(message));
	put_step(script, FORGE_DATA, sizeof(data) + size);
	put(script, &data, sizeof(data));
	put(script, message, size);
}

static void put_call(struct script *script) {
	const uint32_t action = RECEIVE + below(script, ACTIONS - RECEIVE);
	const uint32_t end = below(script, 4);
	put_step(script, action + ACTIONS * end, below(script, 256));
}

static void put_run(struct script *script) {
	const enum action action = below(script, 4) > 0 ? RUN : RUN_APART;
	put_step(script, action, below(script, 20));
}

Test(fuzz, streams) {
	static void (*const writers[])(struct script *) = {
		put_status, put_credit, put_data, put_run,  put_run,
		put_call,   put_call,   put_call, put_call, put_call};
	struct script script = {.seed = {1}};
	int accepted = 0;
	for (int round = 0; round < 5000; round++) {
		for (script.size = 0; script.size < sizeof(script.bytes) / 2;)
			writers[below(&script, COUNT_OF(writers))](&script);
		accepted += fuzz_streams((struct weir_bytes){script.bytes, script.size});
	}
	cr_assert_gt(accepted, 4000);
}

Test(fuzz, a_receiver_cannot_change_how_it_closed_a_stream) {
	struct script script = {0};
	struct wire_credit credit = {.stream = 1, .closed = STREAM_ABANDONED};
	uint8_t frames[2][1 + sizeof(credit)] = {{CONTROL_CREDIT}, {CONTROL_CREDIT}};
	memcpy(frames[0] + 1, &credit, sizeof(credit));
	credit.closed = STREAM_READ_TO_END;
	credit.released = true;
	memcpy(frames[1] + 1, &credit, sizeof(credit));
	put_step(&script, FORGE_CONTROL, sizeof(frames));
	put(&script, frames, sizeof(frames));
	put_step(&script, SEND + 2 * ACTIONS, 100);
	cr_assert(fuzz_streams((struct weir_bytes){script.bytes, script.size}));
}
