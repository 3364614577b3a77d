// Operators that are wrong, fail or block.
#include "control/job/operators.h"
#include "dataplane/base/units.h"
#include "tests/support/seccomp.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <unistd.h>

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

static void put_job(const char *op, const char *fault) {
	put_file(
		"job.yaml",
		"name: faulty-%d\nsettings: {records.max-size: 1kb, worker.block-timeout: 300ms, "
		"checkpoint.dir: saved}\nstages:\n- {name: make, op: generate, records: 100}\n"
		"- {name: mine, op: %s, from: make, fault: %s}\n%s",
		getpid(), op, fault,
		strcmp(op, "relay") == 0 ? "- {name: end, op: discard, from: mine}" : "");
}

Test(own_operators, every_failure_and_misuse_is_named) {
	static const char silent[] = "stage mine, task 0: the operator failed and gave no reason";
	static const char *const cases[][3] = {
		{"relay", "prepare", "`prepare` of operator relay failed"},
		{"relay", "inspect", "`inspect` of operator relay failed"},
		{"relay", "conclude", "stage mine: `conclude` of operator relay failed"},
		{"relay", "succeed", "stage mine: `succeed` of operator relay failed"},
		{"relay", "open", silent},
		{"relay", "process", silent},
		{"relay", "produce", silent},
		{"relay", "snapshot", silent},
		{"relay", "commit", silent},
		{"thread", "run", silent},
		{"relay", "no-step", "task 0: `produce` returned 7"},
		{"relay", "greedy", "task 0: the operator took more records"},
		{"relay", "too-large", "task 0: a record of 2048 bytes is larger than records.max"},
		{"relay", "shapeless", "task 0: a batch needs"},
		{"relay", "save", "task 0: weir_save belongs in"},
		{"relay", "state", "task 0: the operator has no state_size"},
		{"relay", "emit-in-open", "task 0: weir_emit cannot be called in"},
		{"relay", "emit-in-snapshot", "task 0: weir_emit cannot be called in"},
		{"sink", "none", "task 0: weir_emit was called by a task that has no output"},
		{"thread", "emit", "task 0: weir_emit is for the worker"},
		{"thread", "send", "task 0: this is a sink's endpoint"},
		{"thread", "early", "task 0: the sink stopped receiving"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		put_job(cases[i][0], cases[i][1]);
		expect_exit(1, cases[i][2], "rm -rf saved; faulty run job.yaml");
	}
}

Test(own_operators, a_thread_that_never_returns_is_left_behind) {
	put_job("thread", "none");
	expect_exit(
		0, "stage mine, task 0: the operator's thread has not returned",
		"faulty run job.yaml");
}

Test(own_operators, a_programs_stage_needs_a_program) {
	put_file(
		"job.yaml",
		"stages: [{name: a, op: from-program}, {name: b, op: discard, from: a}]");
	expect_exit(2, "needs a program that calls weir_job_start", "weir run job.yaml");
}

// Node c has no link to the blocked worker, which is the last of node b.
static void put_cluster(int workers) {
	int port = 20000 + getpid() % 1000 * 10;
	put_file(
		"job.yaml",
		"name: blocked-%d\nsettings: {network.failure-timeout: 600ms}\nnodes:\n"
		"- {name: a, device: kernel, address: '127.0.0.1:%d'}\n"
		"- {name: b, device: kernel, address: '127.0.0.1:%d', workers: %d}\n"
		"- {name: c, device: kernel, address: '127.0.0.1:%d'}\nstages:\n"
		"- {name: make, op: generate, nodes: [a], records: 200000}\n"
		"- {name: mine, op: relay, nodes: [b], from: make, parallelism: 2}\n"
		"- {name: end, op: discard, nodes: [a], from: mine}",
		getpid(), port, port + 2, workers, port + 6);
}

static void expect_blocked_worker_to_be_waited_for(void) {
	put_cluster(2);
	expect_success("weir keygen key; faulty run job.yaml -D stages.mine.block=1500ms "
	               "-D security.key-file=key -D stages.mine.fault=emit-while-blocked 2>log || "
	               "says log ok\n"
	               "for node in a b c; do says log \"$node]: warning: stage mine, task 1: the "
	               "operator is "
	               "blocking its worker on node b\"; done\n"
	               "exits 1 grep dead log");
}

Test(own_operators, one_that_blocks_for_longer_than_the_failure_timeout_is_named_and_waited_for) {
	expect_blocked_worker_to_be_waited_for();
}

Test(own_operators, one_that_blocks_is_waited_for_without_membarrier) {
	refuse_system_call(SYS_membarrier, EPERM);
	expect_blocked_worker_to_be_waited_for();
}

Test(own_operators, one_that_never_returns_fails_the_job_on_every_node) {
	put_cluster(1);
	expect_success("for node in a b c; do exits 1 timeout 20 faulty run job.yaml --node $node "
	               "-D stages.mine.block=1h -D worker.block-timeout=1s -D checkpoint.dir=saved "
	               "2>$node & "
	               "nodes+=($!); done\n"
	               "for node in \"${nodes[@]}\"; do wait $node; done\n"
	               "for node in a b c; do says $node 'error: stage mine, task 1: the operator "
	               "has blocked "
	               "its worker'; done\n"
	               "exits 1 grep dead a b c");
}

Test(own_operators, a_stop_does_not_wait_for_one_that_blocks) {
	put_file(
		"job.yaml",
		"name: blocked-%d\nsettings: {worker.block-timeout: 1h}\nstages:\n"
		"- {name: make, op: generate}\n- {name: mine, op: sink, from: make, block: 1h}",
		getpid());
	expect_exit(
		1, "",
		"faulty run job.yaml 2>log & eventually grep blocking log; kill $!; wait $!");
}
