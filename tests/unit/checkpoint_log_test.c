#include "control/base/json.h"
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
	json_decref(checkpoint_log->record);
	checkpoint_log->storage->ops->free(checkpoint_log->storage);
}

static int append(struct checkpoint_log *checkpoint_log, int epoch) {
	int result = checkpoint_log_append(
		checkpoint_log,
		json_pack("{sis{ss}}", "epoch", epoch, "run", "id", "0123456789abcdef"), &error);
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
		cr_assert_str_eq(text_at(reader.record, "token"), "successor");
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

static bool restores_as_committed(const char *path) {
	struct storage *storage = NULL;
	json_t *record = savepoint_open(path, &storage, &error);
	cr_assert(record != NULL, "%s", error.text);
	bool committed = true_at(json_object_get(record, "checkpoint"), "committed");
	json_decref(record);
	storage->ops->free(storage);
	return committed;
}

Test(checkpoint_log, format_1_is_read_and_only_its_savepoints_count_as_committed) {
	struct checkpoint_log checkpoint_log = open_checkpoint_log("one");
	cr_assert_eq(
		checkpoint_log_append(
			&checkpoint_log, json_pack("{s{si}}", "checkpoint", "id", 3), &error),
		0);
	shell_call("set_format", "0001");
	shell_call("copy_the_record_as_a_savepoint");
	cr_assert_eq(checkpoint_log_load(&checkpoint_log, &error), 0, "%s", error.text);
	cr_assert(restores_as_committed("saved"));
	cr_assert(!restores_as_committed("store/log/000000000001"));
	close_checkpoint_log(&checkpoint_log);
}
