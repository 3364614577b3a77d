// Options that hold a mapping or a secret.
#include "tests/job/jobs.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

TestSuite(job_options, .init = scratch_enter, .fini = scratch_leave);

#define JOB(options) \
	"stages:\n- {name: a.b, op: source, " options "}\n- {name: out, op: sink, from: a.b}\n"

static void expect_described(const struct job *job, const char *options) {
	json_t *description = job_describe(job);
	char *text = json_dumps(description, JSON_COMPACT);
	cr_expect(strstr(text, options) != NULL, "%s", text);
	cr_expect(strstr(text, "hunter2") == NULL, "%s", text);
	free(text);
	json_decref(description);
}

Test(job_options, a_mapping_is_flattened_and_overridden_entry_by_entry) {
	expect_described(
		load(JOB("labels: {x: {y: 1, z: 2}, w.v: 3}"), "stages.a.b.labels.x.y=4",
	             "stages.a.b.labels.w.v="),
		"\"labels\":{\"x.z\":\"2\",\"x.y\":\"4\"}");
	const struct job *job = load(JOB("key: k"), "stages.a.b.labels.p.q=r=s");
	const struct weir_pair *pairs = weir_option_pairs(&job->stages[0], "labels");
	cr_expect_str_eq(pairs[0].name, "p.q");
	cr_expect_str_eq(pairs[0].value, "r=s");
	cr_expect_null(pairs[1].name);
	cr_expect_null(weir_option_pairs(&load(JOB("key: k"))->stages[0], "labels")->name);
	expect_refusal("labels takes a mapping", JOB("labels: x=1"));
	expect_refusal("x takes one value, not a list", JOB("labels: {x: [1]}"));
	expect_refusal("key is not a mapping", JOB("key: k"), "stages.a.b.key.x=1");
}

Test(job_options, a_secret_stays_out_of_descriptions_and_complaints) {
	const struct job *job = load(JOB("url: hunter2"));
	cr_expect_str_eq(weir_option_text(&job->stages[0], "url"), "hunter2");
	expect_described(job, "\"options\":{\"format\":\"lines\"}");
	expect_refusal("job.yaml:2: \"url\" needs a space after the colon", JOB("url:hunter2"));
	expect_refusal("2: \"x.y\" needs a colon and a space", JOB("labels: {x.y=hunter2}"));
}
