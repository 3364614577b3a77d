#include "tests/job/jobs.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

char stage_calls[256];

static void note_call(const char *callback, const struct weir_stage *stage) {
	size_t used = strlen(stage_calls);
	snprintf(
		stage_calls + used, sizeof(stage_calls) - used, "%s %s;", callback,
		stage->info.name);
}

static int prepare_source(struct weir_stage *stage, struct weir_error *error) {
	(void)error;
	weir_stage_add_traits(stage, weir_option_given(stage, "key") ? WEIR_SETS_KEYS : 0);
	return 0;
}

static int prepare_watched(struct weir_stage *stage, struct weir_error *error) {
	note_call("prepare", stage);
	return weir_option_integer(stage, "refuse")
		? weir_reject_option(stage, "refuse", error, "as asked")
		: 0;
}

static int inspect_watched(struct weir_stage *stage, struct weir_error *error) {
	(void)error;
	note_call("inspect", stage);
	return 0;
}

static void release_watched(struct weir_stage *stage) {
	note_call("release", stage);
}

static const struct weir_option source_options[] = {
	{"path", WEIR_PATH},
	{"key", WEIR_TEXT},
	{"format", WEIR_CHOICE, "lines", (const char *const[]){"lines", "csv", NULL}},
	{"delay", WEIR_DURATION, "1s", .tuning = true},
	{"labels", WEIR_MAPPING},
	{"url", WEIR_TEXT, .secret = true},
	{0},
};

#define OPERATOR(...) \
	&(const struct weir_operator) { \
		__VA_ARGS__ \
	}

// clang-format off
const struct weir_operator *const test_operators[] = {
	OPERATOR("source", .options = source_options, .traits = WEIR_SOURCE, .prepare = prepare_source),
	OPERATOR("endless", .traits = WEIR_SOURCE | WEIR_ENDLESS),
	OPERATOR("ordered", .traits = WEIR_SOURCE | WEIR_ORDERED),
	OPERATOR("single", .traits = WEIR_SOURCE | WEIR_ONE_TASK | WEIR_NO_REPLAY),
	OPERATOR("pass", .traits = WEIR_PASSES | WEIR_KEYS_ONLY),
	OPERATOR("count", .traits = WEIR_KEYED | WEIR_KEYS_ONLY),
	OPERATOR("sink", .traits = WEIR_SINK | WEIR_COMMITS),
	OPERATOR("table", .traits = WEIR_SINK,
		 .options = (const struct weir_option[]){{"url", .required = true}, {0}}),
	OPERATOR("watched", .options = (const struct weir_option[]){{"refuse", WEIR_BOOLEAN}, {0}},
		 .prepare = prepare_watched, .inspect = inspect_watched, .release = release_watched),
	NULL,
};
// clang-format on

static struct job *attempt(const char *const *words, struct weir_error *error) {
	static struct job *last;
	job_free(last);
	struct job_source source = {"job.yaml", words[0], words + 1, 0, test_operators};
	while (source.overrides[source.override_count] != NULL)
		source.override_count++;
	source.flink_conf = access("flink.yaml", F_OK) == 0 ? "flink.yaml" : NULL;
	last = job_load(&source, error);
	return last;
}

struct job *load_job(const char *const *words) {
	struct weir_error error = {0};
	struct job *job = attempt(words, &error);
	cr_assert(job != NULL, "%s", error.text);
	return job;
}

void expect_job_refused(const char *message, const char *const *words) {
	struct weir_error error = {0};
	cr_expect(
		attempt(words, &error) == NULL && error.fault == WEIR_REJECTED &&
			strstr(error.text, message) != NULL,
		"wanted \"%s\", got \"%s\"", message, error.text);
}
