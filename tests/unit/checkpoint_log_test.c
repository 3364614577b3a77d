#include "control/checkpoint/checkpoint_log.h"
#include "control/checkpoint/savepoint.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(checkpoint_log, .init = scratch_enter, .fini = scratch_leave);

static struct weir_error error;

static struct checkpoint_log open_checkpoint_log(const char *token) {
	struct checkpoint_log checkpoint_log = {folder_storage_new("store", &error)};
	snprintf(checkpoint_log.token, sizeof(checkpoint_log.token), "%s", token);
	cr_assert_eq(checkpoint_log_load(&checkpoint_log, &error), 0, "%s", error.text);
	return checkpoint_log;
}

static void close_checkpoint_log(struct checkpoint_log *checkpoint_log) {
	json_decref(checkpoint_log->record.json);
	checkpoint_log->storage->ops->free(checkpoint_log->storage);
}

static int append(struct checkpoint_log *checkpoint_log, int epoch) {
	int result = checkpoint_log_append(
		checkpoint_log, (struct log_record){.epoch = epoch, .run.id = "0123456789abcdef"},
		&error);
	if (result == 0)
		checkpoint_log_prune(checkpoint_log, 5);
	return result;
}

Test(checkpoint_log, a_stale_coordinator_loses_even_a_slot_that_was_pruned) {
	for (int later_records = 1; later_records <= 3; later_records++) {
		struct checkpoint_log stale = open_checkpoint_log("stale");
		cr_assert_eq(append(&stale, 1), 0);
		struct checkpoint_log successor = open_checkpoint_log("successor");
		for (int i = 0; i < later_records; i++)
			cr_assert_eq(append(&successor, 2), 0);
		cr_assert_eq(append(&stale, 1), CHECKPOINT_LOG_FENCED);
		struct checkpoint_log reader = open_checkpoint_log("reader");
		cr_assert_str_eq(reader.record.token, "successor");
		cr_assert_eq(append(&successor, 2), 0);
		close_checkpoint_log(&stale);
		close_checkpoint_log(&successor);
		close_checkpoint_log(&reader);
	}
}

Test(checkpoint_log, a_write_that_went_through_unnoticed_does_not_fence_its_writer) {
	struct checkpoint_log checkpoint_log = open_checkpoint_log("one");
	cr_assert_eq(append(&checkpoint_log, 1), 0);
	checkpoint_log.slot--;
	cr_assert_eq(append(&checkpoint_log, 1), 0);
	cr_assert_eq(checkpoint_log.slot, 2);
	close_checkpoint_log(&checkpoint_log);
}

Test(checkpoint_log, pruning_spares_other_runs_later_epochs_and_checkpoints_under_way) {
	shell_call("make_data_files");
	struct checkpoint_log checkpoint_log = open_checkpoint_log("one");
	cr_assert_eq(append(&checkpoint_log, 2), 0);
	shell_call("only_outdated_files_of_this_run_are_gone");
	close_checkpoint_log(&checkpoint_log);
}

Test(checkpoint_log, a_later_format_is_refused_by_number) {
	struct checkpoint_log checkpoint_log = open_checkpoint_log("one");
	cr_assert_eq(append(&checkpoint_log, 1), 0);
	shell_call("set_format", "0007");
	cr_assert_eq(checkpoint_log_load(&checkpoint_log, &error), -1);
	cr_assert(strstr(error.text, "it has format 7") != NULL, "%s", error.text);
	close_checkpoint_log(&checkpoint_log);
}

// A valid record whose checkpoint has one task.
static json_t *sample_record(void) {
	return json_pack(
		"{si ss s{si si s{s{}} s[] s{} s{s[{s{} sb}]}}}", "epoch", 1, "token", "one",
		"checkpoint", "id", 3, "in_flight_bytes", 0, "stages", "read", "shape", "facts",
		"tasks", "read", "part", "overtook", false);
}

// Takes `json`.
static void expect_refusal(json_t *json, const char *text) {
	struct log_record record = {0};
	cr_assert_eq(record_from_json(&record, json, &error), -1, "accepted despite: %s", text);
	cr_assert_str_eq(error.text, text);
	json_decref(record.json);
}

// The sample with a key of its manifest set to the JSON in `value`, or removed if that is NULL.
static json_t *with_manifest_field(const char *key, const char *value) {
	json_t *record = sample_record();
	json_t *manifest = json_object_get(record, "checkpoint");
	json_object_del(manifest, key);
	if (value != NULL)
		json_object_set_new(manifest, key, json_loads(value, JSON_DECODE_ANY, NULL));
	return record;
}

Test(checkpoint_log, a_missing_or_mistyped_field_is_refused_by_name) {
	expect_refusal(json_pack("{ss}", "token", "one"), "its field `epoch` is missing");
	expect_refusal(
		with_manifest_field("in_flight_bytes", NULL),
		"its field `in_flight_bytes` is missing");
	expect_refusal(with_manifest_field("id", "\"3\""), "its field `id` is invalid");
	expect_refusal(with_manifest_field("id", "4294967296"), "its field `id` is invalid");
	expect_refusal(with_manifest_field("id", "0"), "its checkpoint has the id 0");
	expect_refusal(with_manifest_field("committed", "1"), "its field `committed` is invalid");
	expect_refusal(
		with_manifest_field("tasks", "{}"),
		"stage read, task 0: its field `part` is missing");
}

static bool restores_as_committed(const char *path) {
	struct storage *storage = NULL;
	struct log_record record = {0};
	cr_assert_eq(savepoint_open(path, &storage, &record, &error), 0, "%s", error.text);
	bool committed = record.checkpoint.committed;
	json_decref(record.json);
	storage->ops->free(storage);
	return committed;
}

Test(checkpoint_log, format_1_is_read_and_only_its_savepoints_count_as_committed) {
	struct checkpoint_log checkpoint_log = open_checkpoint_log("one");
	cr_assert_eq(
		record_from_json(&checkpoint_log.record, sample_record(), &error), 0, "%s",
		error.text);
	cr_assert_eq(checkpoint_log_append(&checkpoint_log, checkpoint_log.record, &error), 0);
	shell_call("set_format", "0001");
	shell_call("copy_the_record_as_a_savepoint");
	cr_assert_eq(checkpoint_log_load(&checkpoint_log, &error), 0, "%s", error.text);
	cr_assert(restores_as_committed("saved"));
	cr_assert(!restores_as_committed("store/log/000000000001"));
	close_checkpoint_log(&checkpoint_log);
}
