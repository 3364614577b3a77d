#include "control/streams/node_settings.h"
#include "tests/support/shell.h"

#include <stdio.h>
#include <string.h>

TestSuite(transport_library, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(transport_library, has_its_headers_names_and_few_dependencies)
SHELL_TEST(transport_library, the_guides_program_runs_from_the_build_folder)
SHELL_TEST(transport_library, the_manuals_program_runs)
SHELL_TEST(transport_library, the_readme_shows_the_shuffle)
SHELL_TEST(transport_library, the_shuffle_works_at_any_size)
SHELL_TEST(transport_library, the_shuffle_fails_without_a_peer)
SHELL_TEST(transport_library, the_server_outlives_its_clients)

static void read_with(struct node_settings *settings, const char *text) {
	struct weir_error error;
	memset(settings, 0, sizeof(*settings));
	const int result =
		node_settings_read(settings, "127.0.0.1", (const char *[]){text, NULL}, &error);
	cr_assert_eq(result, 0, "%s", error.text);
	settings->node.device = NULL; // points into the text
}

static bool is_setting(const char *name) {
	for (size_t i = 0; node_setting_name(i) != NULL; i++)
		if (strcmp(node_setting_name(i), name) == 0)
			return true;
	return false;
}

Test(transport_library, the_guide_and_the_manual_have_each_setting_and_its_default) {
	shell_call("list_the_documented_settings");
	FILE *documented = fopen("documented", "r");
	cr_assert_not_null(documented);
	struct node_settings unset, set;
	read_with(&unset, NULL);
	size_t count = 0;
	for (char text[128]; fscanf(documented, " %127[^\n]", text) == 1; count++) {
		read_with(&set, strchr(text, '=') != NULL ? text : NULL);
		// Both were zeroed, padding included.
		// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
		cr_assert(memcmp(&set, &unset, sizeof(set)) == 0, "%s is not the default", text);
		text[strcspn(text, "=")] = '\0';
		cr_assert(is_setting(text), "%s is not a setting", text);
	}
	fclose(documented);
	cr_assert_null(node_setting_name(count), "docs/streams.md lacks a setting");
}
