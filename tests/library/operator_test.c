// Operators that are wrong, fail or block.
#include "control/job/operators.h"
#include "dataplane/base/units.h"
#include "tests/support/seccomp.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(own_operators, .init = scratch_enter, .fini = scratch_leave);

static int take_all(struct weir_task *task, const struct weir_batch *batch) {
	(void)task;
	return (int)batch->count;
}

static int run_idly(struct weir_task *task, struct weir_endpoint *endpoint) {
	(void)task;
	return weir_wait(endpoint, -1, 0, -1);
}

#define OPTIONS(...) \
	.process = take_all, .options = (struct weir_option[]) { \
		__VA_ARGS__, { \
			NULL \
		} \
	}

Test(own_operators, a_table_that_contradicts_itself_is_refused) {
	const struct {
		struct weir_operator op;
		const char *says;
	} cases[] = {
		{{.process = take_all}, "has no name"},
		{{"count", .process = take_all}, "two operators called count"},
		{{"x"}, "x takes input, so it needs"},
		{{"x", .traits = WEIR_SOURCE}, "needs `produce` or `run`"},
		{{"x", .traits = WEIR_SOURCE, .process = take_all}, "no `process`"},
		{{"x", .traits = WEIR_SOURCE | WEIR_SINK, .run = run_idly}, "is both"},
		{{"x", .run = run_idly}, "must be WEIR_SOURCE or WEIR_SINK"},
		{{"x", .traits = WEIR_SINK, .process = take_all, .run = run_idly},
	         "no callback on the"},
		{{"x", .traits = WEIR_SINK | WEIR_PROGRAM, .run = run_idly}, "is WEIR_PROGRAM"},
		{{"x", .state_size = 8, .process = take_all}, "must be WEIR_KEYED"},
		{{"x", .process = take_all, .reserved = {[5] = ""}}, "this version of libweir"},
		{{"x", OPTIONS({"a"}, {"a"})}, "option a is listed twice"},
		{{"x", OPTIONS({"from"})}, "a stage's own key"},
		{{"x", OPTIONS({"a", WEIR_CHOICE})}, "without choices"},
		{{"x", OPTIONS({"a", WEIR_SIZE, "big"})}, "a default is wrong"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct weir_error error = {0};
		cr_expect_null(operators_with(
			(const struct weir_operator *[]){&cases[i].op, NULL}, &error));
		cr_expect(
			strstr(error.text, cases[i].says), "%s: got \"%s\"", cases[i].says,
			error.text);
	}
}

Test(own_operators, the_built_in_ones_obey_the_same_rules) {
	for (const struct weir_operator *const *op = builtin_operators; *op != NULL; op++) {
		struct weir_operator copy = **op;
		struct weir_error error;
		copy.name = "copy";
		void *all = operators_with((const struct weir_operator *[]){&copy, NULL}, &error);
		cr_expect(all != NULL, "%s: %s", (*op)->name, error.text);
		free(all);
	}
}

SHELL_TEST(own_operators, every_failure_and_misuse_is_named)
SHELL_TEST(own_operators, a_thread_that_never_returns_is_left_behind)
SHELL_TEST(own_operators, a_programs_stage_needs_a_program)
SHELL_TEST(
	own_operators, one_that_blocks_for_longer_than_the_failure_timeout_is_named_and_waited_for)
SHELL_TEST(own_operators, one_that_never_returns_fails_the_job_on_every_node)
SHELL_TEST(own_operators, a_stop_does_not_wait_for_one_that_blocks)

Test(own_operators, one_that_blocks_is_waited_for_without_membarrier) {
	refuse_system_call(SYS_membarrier, EPERM);
	shell_call("one_that_blocks_for_longer_than_the_failure_timeout_is_named_and_waited_for");
}
