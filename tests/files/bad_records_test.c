#include "tests/files/files.h"

TestSuite(bad_records, .init = scratch_enter, .fini = scratch_leave);

#define SCRIPT(name) FILES_SCRIPT(bad_records, "bad_records.sh", name)

SCRIPT(the_default_fails_and_names_the_option)
SCRIPT(options_that_cannot_work_are_refused)
SCRIPT(every_kind_of_bad_csv_row_is_kept_exactly)
SCRIPT(bad_json_and_lines_are_kept_exactly)
SCRIPT(a_doubtful_decimal_mark_is_not_skipped)
SCRIPT(splits_agree_on_what_is_bad)
SCRIPT(only_a_finished_run_shows_its_records_and_no_other_joins_them)
SCRIPT(memory_is_bounded_when_every_row_is_bad)
SCRIPT(records_are_kept_once_through_kills)
SCRIPT(tasks_and_options_may_change_at_a_restore)
SCRIPT(a_failed_job_goes_on_with_skip)
SCRIPT(two_nodes_share_the_folder)
