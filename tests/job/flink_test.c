// Flink files as users have them. settings_test.c has the plain mapping of keys.
#include "dataplane/base/units.h"
#include "drivers/state/rocksdb.h"
#include "drivers/storage/storage.h"
#include "tests/job/jobs.h"

#include <criterion/criterion.h>

TestSuite(job_flink, .init = scratch_enter, .fini = scratch_leave);

static const struct settings *settings_from(const char *text) {
	put_file("flink.yaml", "%s", text);
	return &load(PIPELINE)->settings;
}

Test(job_flink, lines_that_are_not_yaml_are_read_as_flink_reads_them) {
	static const char *const lines[] = {
		"metrics.includes: *Heap*:*;a,b",
		"env.java.opts: \"-Da=1\" -Db=2",
		"a: b: c",
		"a: 1\n  b: 2",
		"password: @x`",
		"a: [1",
		"no separator",
		"\ta: 1",
		"empty:\na: %x"};
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		put_file(
			"flink.yaml", "%s\r\n execution.checkpointing.timeout: '2min' # two\n",
			lines[i]);
		cr_expect_eq(
			load(PIPELINE)->settings.checkpoint.timeout, 120 * SECOND, "%s", lines[i]);
	}
}

SHELL_TEST(job_flink, the_name_of_the_file_settles_its_form)

Test(job_flink, a_nested_file_with_a_mistake_is_refused) {
	put_file("flink.yaml", "a: *x\nexecution:\n  checkpointing.timeout: 1s\n");
	expect_refusal("flink.yaml:1: *x is an alias", PIPELINE);
}

Test(job_flink, a_malformed_line_is_refused_if_weir_uses_its_key) {
	put_file("flink.yaml", "a: 1\nexecution.checkpointing.interval:10s\nb: 2\n");
	expect_refusal("flink.yaml:2: execution.checkpointing.interval has no value", PIPELINE);
}

Test(job_flink, durations_may_follow_iso_8601) {
	cr_expect_eq(
		settings_from("heartbeat.timeout: PT1M30.5S")->network.failure_timeout,
		90500 * MILLISECOND);
	cr_expect_eq(
		settings_from("execution.checkpointing.timeout: p1dt2h")->checkpoint.timeout,
		26 * (3600 * SECOND));
	static const char *const wrong[] = {"P", "PT", "P1M", "PT1S1M", "PT5", "P1DT", "PT1ST1H"};
	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		put_file("flink.yaml", "heartbeat.timeout: %s", wrong[i]);
		expect_refusal("is not a duration", PIPELINE);
	}
}

Test(job_flink, a_backend_is_understood_or_refused) {
	if (rocksdb_check(&(struct weir_error){0}) < 0)
		cr_skip_test("needs a build with RocksDB");
	cr_expect_eq(
		settings_from("state.backend: "
	                      "org.apache.flink.contrib.streaming.state."
	                      "EmbeddedRocksDBStateBackendFactory")
			->state.backend,
		BACKEND_ROCKSDB);
	cr_expect_eq(
		settings_from("state.backend: rocksdb\nstate: {backend: {type: "
	                      "org.apache.flink.runtime.state.hashmap.HashMapStateBackendFactory}}")
			->state.backend,
		BACKEND_MEMORY);
	put_file("flink.yaml", "state.backend.type: forst");
	expect_refusal("flink.yaml:1: state.backend: \"forst\" is not memory or rocksdb", PIPELINE);
	load(PIPELINE, "state.backend=memory");
}

Test(job_flink, a_bucket_on_another_server_is_not_looked_for_at_amazon) {
	if (storage_check("", "s3://bucket", &(struct weir_error){0}) < 0)
		cr_skip_test("needs a build with S3");
	unsetenv("AWS_ENDPOINT_URL");
	unsetenv("AWS_ENDPOINT_URL_S3");
	put_file(
		"flink.yaml",
		"state.checkpoints.dir: s3a://bucket/jobs\ns3.endpoint: http://127.0.0.1:9000");
	expect_refusal(
		"flink.yaml:2: weir does not take its S3 server from s3.endpoint; set "
		"AWS_ENDPOINT_URL",
		PIPELINE);
	load(PIPELINE, "checkpoint.dir=local");
	setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9000", 1);
	cr_expect_str_eq(load(PIPELINE)->settings.checkpoint.dir, "s3://bucket/jobs");
}
