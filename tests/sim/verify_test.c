// Most other tests lean on `verify`, so it must be seen to fail.
#include "tests/sim/sim.h"

#include <criterion/criterion.h>

#define VICTIM 700

static enum { LOSE, REPEAT, ALTER, TRADE } fault;
static uint32_t altered_byte;

static int tamper(struct weir_task *task, const struct weir_batch *batch) {
	uint64_t *seen = weir_tallies(task);
	uint8_t copy[100];
	struct weir_batch one = weir_batch_slice(batch, 0, 1);
	one.packed = memcpy(copy, batch->packed, sizeof(copy));
	bool victim = *seen == VICTIM;
	if (victim && fault == ALTER)
		copy[altered_byte] ^= 1;
	if ((victim && fault == LOSE) || (*seen == VICTIM + 9 && fault == TRADE)) {
		++*seen;
		return 1;
	}
	int taken = weir_emit(task, &one);
	*seen += taken;
	return victim && (fault == REPEAT || fault == TRADE) ? 0 : taken;
}

static void expect_caught(const char *format, const char *text) {
	static const struct weir_operator op = {"tamper", .traits = WEIR_PASSES, .process = tamper};
	static const struct weir_operator *const operators[] = {&op, NULL};
	char stages[400];
	snprintf(
		stages, sizeof(stages),
		"{name: make, op: generate, records: 1000}, {name: bad, op: tamper, from: make}, "
		"%s",
		format);
	struct sim *sim = sim_new(sim_calm(1), 1, 1, stages, "", operators);
	sim_start_all(sim);
	cr_assert(sim_run(sim, SECOND));
	const struct controller *controller = sim->nodes[0].controller;
	cr_assert(
		controller->close_frame.reason == CLOSE_FAILED &&
			strstr(controller->outcome.text, text) != NULL,
		"byte %u: %s", altered_byte, controller->outcome.text);
	sim_free(sim);
}

#define DIRECT "{name: check, op: verify, from: bad}"
// Two shuffles in a row leave no order to check.
#define SCRAMBLED \
	"{name: x, op: throttle, from: bad, parallelism: 2}, {name: y, op: throttle, from: x, " \
	"parallelism: 3}," \
	"{name: check, op: verify, from: y}"

Test(verify, catches_a_missing_record) {
	fault = LOSE;
	expect_caught(DIRECT, "999 arrived of 1000");
}

Test(verify, catches_a_repeated_record) {
	fault = REPEAT;
	expect_caught(DIRECT, "record 700 is repeated or out of order");
	expect_caught(SCRAMBLED, "1001 arrived of 1000");
}

Test(verify, catches_one_record_in_place_of_another) {
	fault = TRADE;
	expect_caught(SCRAMBLED, "but not the right ones");
}

Test(verify, catches_a_change_to_any_byte) {
	fault = ALTER;
	for (altered_byte = 0; altered_byte < 100; altered_byte++)
		expect_caught(DIRECT, "was altered");
}
