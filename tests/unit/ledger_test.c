#include "control/base/json.h"
#include "control/checkpoint/ledger.h"
#include "control/checkpoint/savepoint.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(ledger, .init = scratch_enter, .fini = scratch_leave);

static struct weir_error error;

static struct ledger open_ledger(const char *token) {
	struct ledger ledger = {folder_storage_new("store", &error)};
	snprintf(ledger.token, sizeof(ledger.token), "%s", token);
	cr_assert_eq(ledger_load(&ledger, &error), 0, "%s", error.text);
	return ledger;
}

static void close_ledger(struct ledger *ledger) {
	json_decref(ledger->record);
	ledger->storage->ops->free(ledger->storage);
}

static int append(struct ledger *ledger, int epoch) {
	int result = ledger_append(
		ledger, json_pack("{sis{ss}}", "epoch", epoch, "run", "id", "0123456789abcdef"),
		&error);
	if (result == 0)
		ledger_prune(ledger, 5);
	return result;
}

Test(ledger, a_stale_coordinator_loses_even_a_slot_that_was_pruned) {
	for (int later_records = 1; later_records <= 3; later_records++) {
		struct ledger stale = open_ledger("stale");
		cr_assert_eq(append(&stale, 1), 0);
		struct ledger successor = open_ledger("successor");
		for (int i = 0; i < later_records; i++)
			cr_assert_eq(append(&successor, 2), 0);
		cr_assert_eq(append(&stale, 1), LEDGER_FENCED);
		struct ledger reader = open_ledger("reader");
		cr_assert_str_eq(text_at(reader.record, "token"), "successor");
		cr_assert_eq(append(&successor, 2), 0);
		close_ledger(&stale);
		close_ledger(&successor);
		close_ledger(&reader);
	}
}

Test(ledger, a_write_that_went_through_unnoticed_does_not_fence_its_writer) {
	struct ledger ledger = open_ledger("one");
	cr_assert_eq(append(&ledger, 1), 0);
	ledger.slot--;
	cr_assert_eq(append(&ledger, 1), 0);
	cr_assert_eq(ledger.slot, 2);
	close_ledger(&ledger);
}

Test(ledger, pruning_spares_other_runs_later_epochs_and_checkpoints_under_way) {
	expect_success("mkdir -p store/data; cd store/data; touch "
	               "0123456789abcdef-{1-9,2-0,2-5,2-6,3-1}-x ffffffffffffffff-1-1-x notes");
	struct ledger ledger = open_ledger("one");
	cr_assert_eq(append(&ledger, 2), 0);
	expect_exit(
		0, "-2-0-x -2-6-x -3-1-x -1-1-x ",
		"cd store/data; rm notes; ls | cut -c17- | tr '\\n' ' '; test $(ls | wc -l) = 4");
	close_ledger(&ledger);
}

Test(ledger, a_later_format_is_refused_by_number) {
	struct ledger ledger = open_ledger("one");
	cr_assert_eq(append(&ledger, 1), 0);
	expect_success("sed -i '1s/ 0002 / 0007 /' store/log/*");
	cr_assert_eq(ledger_load(&ledger, &error), -1);
	cr_assert(strstr(error.text, "it has format 7") != NULL, "%s", error.text);
	close_ledger(&ledger);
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

Test(ledger, format_1_is_read_and_only_its_savepoints_count_as_committed) {
	struct ledger ledger = open_ledger("one");
	cr_assert_eq(
		ledger_append(&ledger, json_pack("{s{si}}", "checkpoint", "id", 3), &error), 0);
	expect_success("sed -i '1s/ 0002 / 0001 /' store/log/*; mkdir saved; cp store/log/* "
	               "saved/savepoint");
	cr_assert_eq(ledger_load(&ledger, &error), 0, "%s", error.text);
	cr_assert(restores_as_committed("saved"));
	cr_assert(!restores_as_committed("store/log/000000000001"));
	close_ledger(&ledger);
}
