// The job file as YAML: how it may be saved, its limits, and what is said about mistakes.
#include "dataplane/base/units.h"
#include "tests/job/jobs.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(job_file, .init = scratch_enter, .fini = scratch_leave);

Test(job_file, reads_the_same_however_it_was_saved) {
	static const char *const forms[] = {
		"crlf",
		"cr",
		"byte-order-mark",
		"no-last-newline",
		"utf-16",
		"trailing-blanks",
		"indented",
		"document-markers",
		"comments",
	};
	static const char text[] = "name: j\n" PIPELINE "settings:\n  debloat:\n    target: 1s\n";
	put_file("clean.yaml", "%s", text);
	json_t *clean = job_describe(load(text));
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		shell_call("save_job_with", forms[i]);
		json_t *saved = job_describe(load(NULL));
		cr_expect(json_equal(clean, saved), "%s", forms[i]);
		json_decref(saved);
	}
	json_decref(clean);
}

Test(job_file, mistakes_name_their_line) {
	expect_refusal("cannot read job.yaml: No such file", NULL);
	expect_refusal("job.yaml:1: the file is empty", "# nothing\n");
	expect_refusal("job.yaml:1: this is not a job", "a,b\n1,2\n");
	expect_refusal("job.yaml:1: the job has no \"stages\"", "name: a\n");
	expect_refusal(
		"job.yaml:4: unknown key \"setings\"; did you mean \"settings\"?",
		PIPELINE "setings:\n");
	expect_refusal(
		"job.yaml:4: duplicate key \"stages\", first at job.yaml:1", PIPELINE PIPELINE);
	expect_refusal("job.yaml:2: this line is indented with a tab", "stages:\n\t- name: a\n");
	expect_refusal("job.yaml:2: this line is indented with a tab", "stages:\r\t- name: a\r");
	expect_refusal(
		"job.yaml:2: invalid trailing UTF-8 octet; save", "name: a\n# caf\xe9 au lait\n");
	expect_refusal("job.yaml:1: this line has a no-break space", "name:\u00a0a\n" PIPELINE);
	expect_refusal("job.yaml:1: this line is a Markdown", "```yaml\n" PIPELINE "```\n");
	expect_refusal("that starts on line 2", "stages:\n- {name: a\n- {name: b}\n");
	expect_refusal("job.yaml:5: a second YAML document", PIPELINE "---\nname: b\n");
	expect_refusal("job.yaml:1: stages must be a list", "stages: {a: {op: source}}");
	expect_refusal(
		"job.yaml:1: unknown key \"nmae\"; did you mean \"name\"?", "stages: [{nmae: a}]");
	expect_refusal(
		"job.yaml:1: unknown key \"Op\"; did you mean \"op\"?",
		"stages: [{name: a, Op: sink}]");
	expect_refusal("job.yaml:1: text cannot hold a NUL", "name: \"a\\0b\"");
	expect_refusal(
		"job.yaml:4: duplicate stage name \"in\", first at job.yaml:2",
		PIPELINE "- {name: in}");
	expect_refusal(
		"job.yaml:4: unknown op \"cuont\"; did you mean \"count\"?",
		PIPELINE "- {name: c, op: cuont}");
	expect_refusal(
		"job.yaml:4: table needs \"url\"", PIPELINE "- {name: t, op: table, from: in}");
	expect_refusal(
		"job.yaml:6: unknown key \"form\"; did you mean \"from\"?",
		PIPELINE "- name: c\n  op: source\n  form: in");
	expect_refusal(
		"job.yaml:4: format: \"cvs\" is not lines or csv; did you mean \"csv\"?",
		PIPELINE "- {name: c, op: source, format: cvs}");
	expect_refusal(
		"job.yaml:4: path takes one value, not a list",
		PIPELINE "- {name: c, op: source, path: [a]}");
	expect_refusal("job.yaml:4: key has no value", PIPELINE "- {name: c, op: source, key: }");
}

Test(job_file, values_that_need_quotes_say_so) {
	expect_refusal("or [ in quotes", "stages:\n- path: *.csv\n");
	expect_refusal("or [ in quotes", "stages:\n- path: -\n");
	expect_refusal("or [ in quotes", "stages:\n- delimiter: ,\n");
	expect_refusal("or [ in quotes", "stages: [{path: in/[ab].csv}]\n");
	expect_refusal("1: a comma ends the value of cpus", "nodes: [{name: a, cpus: 0,2}]\n");
	expect_refusal(
		"1: a comma ends the value of device",
		"nodes: [{device: net_tap0,iface=t, name: a}]");
	expect_refusal("1: a comma ends the value of brokers", "stages: [{brokers: a:1,b:2}]\n");
	cr_assert_str_eq(
		load("nodes: [{name: a,address: 127.0.0.1}]\n" PIPELINE)->nodes->name, "a");
}

Test(job_file, anchors_give_copies_that_change_alone) {
	struct job *job =
		load("x-node: &node {device: memif, workers: 2, eal: -v}\n"
	             "nodes: [{<<: *node, name: a}, {name: b, eal: own, <<: [*node]}]\n" PIPELINE,
	             "nodes.a.eal=changed");
	cr_assert(job->worker_count == 4);
	cr_assert_str_eq(job->nodes[0].eal, "changed");
	cr_assert_str_eq(job->nodes[1].eal, "own");
	expect_refusal("*a is an alias without an anchor", "x-a: &a [*a]");
}

Test(job_file, limits_are_stated) {
	static const char *const limits[][2] = {
		{"bytes", "over the limit of 1 MiB"},
		{"levels", "the limit is 16 levels of nesting"},
		{"values", "the limit is 100000 keys and values"},
		{"keys", "the limit is 1024 keys"},
		{"anchors", "the limit is 256 anchors"},
		{"stages", "the limit is 256 stages"},
	};
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		shell_call("job_with_too_many", limits[i][0]);
		expect_refusal(limits[i][1], NULL);
	}
}

Test(job_file, paths_and_the_name_come_from_where_it_lies) {
	put_file("real.yaml", PIPELINE);
	cr_assert(mkdir("etc", 0777) == 0 && symlink("../real.yaml", "etc/_my job.v2.yaml") == 0);
	const char *overrides[] = {"stages.in.path=in/*.csv", "checkpoint.dir=/kept"};
	struct weir_error error;
	struct job *job = job_load(
		&(struct job_source){"etc/_my job.v2.yaml", NULL, overrides, 2, test_operators},
		&error);
	cr_assert(job != NULL, "%s", error.text);
	cr_assert_str_eq(job->name, "my-job.v2");
	shell_call("is_full_path_of", weir_option_text(&job->stages[0], "path"), "etc/in/*.csv");
	cr_assert_str_eq(job->settings.checkpoint.dir, "/kept");

	// Another host may keep the file elsewhere and still agree.
	json_t *here = job_describe(job);
	json_t *there = job_describe(
		load(PIPELINE, "name=my-job.v2", overrides[0], "checkpoint.dir=/mnt",
	             "worker.idle=spin"));
	json_t *other = job_describe(load(PIPELINE, "name=my-job.v2", overrides[0]));
	cr_assert(json_equal(here, there) && !json_equal(here, other));
	json_decref(here);
	json_decref(there);
	json_decref(other);
	job_free(job);
	cr_assert_str_eq(weir_option_text(load(PIPELINE, "stages.in.path=-")->stages, "path"), "-");
	expect_refusal("-D name: the name \"../x\" must", PIPELINE, "name=../x");
}

Test(job_file, damage_is_refused_or_read_but_never_fatal) {
	static const char clean[] =
		"x-n: &n {workers: 2}\nnodes:\n- {name: a, address: \"127.0.0.1/8:1\", cpus: [1, "
		"2-3]}\n"
		"- {<<: *n, name: b, address: 127.0.0.2}\n" PIPELINE
		"- {name: c, op: count, from: [in], nodes: [b]}\n- {name: d, op: sink, from: c}\n"
		"settings: {checkpoint: {dir: c, interval: 1.5s}, placement.state: far}\n";
	static const char marks[] = "[]{}:,-*&\"~ \n\t0a.<?";
	unsigned seed = 1;
	int loaded = 0;
	for (int round = 0; round < 5000; round++) {
		char text[sizeof(clean)];
		memcpy(text, clean, sizeof(clean));
		for (int edits = 1 + rand_r(&seed) % 3; edits > 0; edits--)
			text[rand_r(&seed) % (sizeof(clean) - 1)] =
				marks[rand_r(&seed) % (sizeof(marks) - 1)];
		struct weir_error error = {0};
		struct job *job = job_load(
			&(struct job_source){"job.yaml", text, .operators = test_operators},
			&error);
		if (job == NULL &&
		    (error.fault != WEIR_REJECTED || strncmp(error.text, "job.yaml:", 9) != 0))
			cr_assert_fail("%s\n%s", text, error.text);
		loaded += job != NULL;
		job_free(job);
	}
	cr_assert(loaded > 0 && loaded < 5000);
}
