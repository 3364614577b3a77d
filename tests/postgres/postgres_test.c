// write-postgres against real servers. Making one takes a second or two, so cases share them.
#include "tests/support/servers.h"

TestSuite(postgres, .init = scratch_enter, .fini = scratch_leave);

static void passes(const char *script, const char *calls) {
	need_program("pg_ctlcluster");
	expect_success(". \"$SOURCE/tests/postgres/%s.sh\"\nnew_postgres; %s", script, calls);
}

Test(postgres, loads_rows_as_they_are) {
	passes("values",
	       "values_stay_data; empty_strings_are_not_null; bytea_gets_the_bytes; "
	       "a_full_spool_is_committed");
}

Test(postgres, names_mistakes) {
	passes("values",
	       "mistakes_are_named; tables_must_be_durable; a_statement_timeout_is_retried; "
	       "passwords_have_a_private_place");
}

Test(postgres, restores_and_outages_neither_repeat_nor_drop_rows) {
	passes("restores",
	       "restores_neither_repeat_nor_drop; an_outage_holds_the_source_back; "
	       "a_first_commit_survives_a_crash; starting_over_does_not_repeat_rows");
}

Test(postgres, a_missing_marker_never_repeats_rows) {
	passes("restores",
	       "a_stop_needs_no_marker; a_stop_checks_the_markers; "
	       "a_missing_marker_needs_a_choice; "
	       "a_marker_that_vanishes_is_not_forgotten");
}

Test(postgres, a_bad_row_does_not_cost_the_state) {
	passes("restores",
	       "a_bad_row_in_a_checkpoint_can_be_skipped; "
	       "a_deferred_constraint_fails_before_the_checkpoint");
}

Test(postgres, a_failover_is_ridden_through_if_no_row_is_lost) {
	passes("failover",
	       "a_failover_that_loses_nothing_is_ridden_through; "
	       "an_idle_job_writes_a_lost_commit_again; a_silent_first_host_is_passed_over");
}

Test(postgres, a_failover_that_loses_rows_fails_the_job) {
	passes("failover",
	       "a_busy_job_names_what_a_failover_lost; an_idle_job_names_what_a_failover_lost");
}

Test(postgres, released_checkpoints_restore_exactly) {
	passes("released", "released_checkpoints_restore");
}
