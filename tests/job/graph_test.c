#include "tests/job/jobs.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

TestSuite(job_graph, .init = scratch_enter, .fini = scratch_leave);

#define NODES "nodes: [{name: a, address: 127.0.0.1, workers: 3}, {name: b, address: 127.0.0.2}]\n"
#define CHAIN(source, middle) \
	NODES "stages:\n- {name: out, op: sink, from: mid}\n- {name: mid, op: " middle \
	      ", from: in}\n" \
	      "- {name: in, op: " source "}\n"

static const char *places(const struct job *job, uint32_t index) {
	static char text[128];
	const struct weir_stage *stage = &job->stages[index];
	for (size_t task = 0, used = 0; task < stage->info.parallelism; task++)
		used += snprintf(
			text + used, sizeof(text) - used, " %s%u",
			job->nodes[stage->places[task].node].name, stage->places[task].worker);
	return text + 1;
}

static enum weir_exchange exchange_into_second(const struct job *job) {
	return job->stages[1].info.inputs[0].exchange;
}

Test(job_graph, stages_are_sorted_and_called_upstream_first) {
	static const char diamond[] =
		NODES "stages:\n- {name: out, op: sink, from: [y, x]}\n"
		      "- {name: y, op: watched, from: [x, in], nodes: b}\n"
		      "- {name: x, op: watched, from: in, nodes: a}\n- {name: in, op: source}\n";
	struct job *job = load(diamond);
	for (uint32_t i = 0; i < job->stage_count; i++)
		for (uint32_t input = 0; input < job->stages[i].info.input_count; input++)
			cr_assert(job->stages[i].info.inputs[input].stage->info.index < i);
	cr_assert_str_eq(job->stages[3].info.inputs[0].stage->info.name, "y");
	struct weir_error error;
	cr_assert(job_inspect(job, 1, &error) == 0 && !weir_stage_is_here(&job->stages[0], 0));
	expect_refusal("-D stages.x.refuse: stage x: as asked", diamond, "stages.x.refuse=true");
	cr_assert_str_eq(
		stage_calls,
		"prepare x;prepare y;inspect y;release y;release x;prepare x;release x;");
}

Test(job_graph, tasks_spread_evenly_over_workers) {
	cr_assert_str_eq(places(load(NODES PIPELINE), 0), "a0 b0 a1 a2");
	cr_assert_str_eq(
		places(load(NODES PIPELINE, "stages.in.parallelism=6"), 0), "a0 b0 a1 a2 a0 b0");
	cr_assert_str_eq(places(load(NODES PIPELINE, "stages.in.nodes=a"), 0), "a0 a1 a2");
	cr_assert_str_eq(places(load(CHAIN("single", "pass"), "stages.in.nodes=b,a"), 0), "b0");
	cr_assert_str_eq(places(load(CHAIN("single", "pass")), 1), "a0 b0 a1 a2");
	cr_assert_str_eq(places(load(CHAIN("ordered", "pass"), "stages.out.nodes=[b]"), 2), "b0");
	cr_assert_str_eq(places(load(PIPELINE, "worker.count=2"), 1), "local0 local1");
}

Test(job_graph, exchanges_follow_traits_and_places) {
	cr_assert(exchange_into_second(load(NODES PIPELINE)) == WEIR_FORWARD);
	cr_assert(exchange_into_second(load(NODES PIPELINE, "stages.in.key=k")) == WEIR_HASH);
	cr_assert(exchange_into_second(load(CHAIN("source", "count"))) == WEIR_HASH);
	cr_assert(
		exchange_into_second(load(NODES PIPELINE, "stages.in.parallelism=2")) ==
		WEIR_REBALANCE);
	cr_assert(
		exchange_into_second(
			load(NODES PIPELINE, "stages.in.nodes=a", "stages.in.parallelism=4")) ==
		WEIR_REBALANCE);
	cr_assert(
		exchange_into_second(load(NODES PIPELINE, "stages.out.exchange=Broadcast")) ==
		WEIR_BROADCAST);
}

Test(job_graph, values_are_used_if_any_later_stage_looks) {
	cr_assert(load(CHAIN("source", "pass"))->stages[0].info.values_used);
	cr_assert(!load(CHAIN("source", "count"))->stages[0].info.values_used);
	cr_assert(load(CHAIN("source", "count"), "stages.out.from=mid,in")
	                  ->stages[0]
	                  .info.values_used);
	const struct job *job =
		load(CHAIN("source", "count") "- {name: pass, op: pass, from: in}",
	             "stages.mid.from=pass");
	cr_assert(!job->stages[0].info.values_used && job->stages[2].info.values_used);
}

Test(job_graph, a_graph_that_cannot_run_is_refused) {
	static const char chain[] = CHAIN("source", "pass");
	expect_refusal(
		"unknown stage \"mdi\"; did you mean \"mid\"?", chain, "stages.out.from=mdi");
	expect_refusal("unknown node \"bb\"; did you mean \"b\"?", chain, "stages.out.nodes=bb");
	expect_refusal("\"from\" names mid twice", chain, "stages.out.from=mid,mid");
	expect_refusal("the list \"nodes\" is empty", chain, "stages.out.nodes=[]");
	expect_refusal(
		"job.yaml:3: the stages form a cycle: out -> in -> mid -> out", chain,
		"stages.in.from=out");
	expect_refusal("cycle: mid -> mid", chain, "stages.mid.from=mid");
	expect_refusal(
		"job.yaml:4: stage mid: source is a source and takes no \"from\"",
		CHAIN("source", "source"));
	expect_refusal("job.yaml:4: stage mid: pass needs \"from\"", chain, "stages.mid.from=");
	expect_refusal("job.yaml:3: stage out: cannot read from mid", CHAIN("source", "sink"));
	expect_refusal(
		"job.yaml:4: stage mid: nothing reads its output", chain, "stages.out.from=in");
	expect_refusal(
		"its exchange must be hash", CHAIN("source", "count"),
		"stages.mid.exchange=forward");
	expect_refusal(
		"it has 4 and in has 1", CHAIN("single", "pass"), "stages.mid.exchange=forward");
	expect_refusal(
		"cannot run in parallel", CHAIN("single", "pass"), "stages.in.parallelism=2");
	expect_refusal(
		"keep the records of in in order", CHAIN("ordered", "pass"),
		"stages.out.parallelism=2");
	expect_refusal("the most is 32768", chain, "stages.in.parallelism=1M");
	load(PIPELINE, "stages.in.key=k", "stages.in.parallelism=1024",
	     "stages.out.parallelism=1024");
	expect_refusal(
		"1049600 channels, and the limit is 1048576", PIPELINE,
		"stages.in.parallelism=1025", "stages.out.parallelism=1024");
}

Test(job_graph, checkpoints_must_suit_the_ends) {
	expect_refusal(
		"job.yaml:3: stage out: its output would never appear, as in is endless",
		CHAIN("endless", "pass"));
	cr_assert(load(CHAIN("endless", "pass"), "checkpoint.dir=c")->stages[2].info.checkpoints);
	expect_refusal(
		"job.yaml:5: stage in: this single cannot be rolled back", CHAIN("single", "pass"),
		"checkpoint.dir=c");
}

Test(job_graph, stage_names_may_hold_any_text) {
	json_t *job = job_describe(
		load("stages: [{name: \"a.<b>\\e\\n\", op: source}, {name: o, op: sink, from: "
	             "\"a.<b>\\e\\n\"}]",
	             "stages.a.<b>\033\n.key=\xff"));
	const char *key = NULL;
	double delay = 0;
	cr_assert(
		json_unpack(
			job, "{s{s{s{ss}s{sF}}}}", "stages", "a.<b>\033\n", "options", "key", &key,
			"tuning", "delay", &delay) == 0);
	cr_assert(strcmp(key, "\ufffd") == 0 && delay == 1);
	json_decref(job);
}
