// write-postgres against a real server. Making one takes a second or two, so tests share them.
#include "tests/support/servers.h"

TestSuite(postgres, .init = scratch_enter, .fini = scratch_leave);

static void passes(const char *calls) {
	need_program("pg_ctlcluster");
	script_passes("postgres/postgres", calls);
}

Test(postgres, loads_rows_as_they_are_and_names_mistakes) {
	passes("new_postgres; values_stay_data; mistakes_are_named; a_full_spool_is_committed");
}

Test(postgres, restores_and_outages_neither_repeat_nor_drop_rows) {
	passes("new_postgres; restores_neither_repeat_nor_drop; an_outage_holds_the_source_back");
}
