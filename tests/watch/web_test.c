// The web server, with curl, Prometheus and Chromium.
#include "tests/support/shell.h"

TestSuite(web, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(web, names_and_keys_stay_inert_in_text_json_and_labels, need_program("promtool"))
SHELL_TEST(web, only_the_owner_sees_keys, need_root())
SHELL_TEST(web, a_gauge_is_exported_once_it_is_set)
SHELL_TEST(web, a_summary_that_quotes_a_row_is_private)
SHELL_TEST(web, alerts_fire_for_a_job_that_is_gone, need_program("promtool"))
SHELL_TEST(
	web, prometheus_scrapes_what_the_dashboard_alerts_and_manual_name,
	need_program("prometheus"))
SHELL_TEST(web, refuses_what_it_should_and_minds_no_slow_or_malformed_client)
SHELL_TEST(web, the_page_marks_the_culprit_and_follows_clicks, need_program("chromedriver"))
SHELL_TEST(web, dpdk_telemetry_has_a_summary, need_program("socat"))
