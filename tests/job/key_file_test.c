#include "control/job/key_file.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(key_file, .init = scratch_enter, .fini = scratch_leave);

static void expect_refused(const char *message) {
	uint8_t key[KEY_FILE_KEY_SIZE];
	struct weir_error error = {0};
	cr_assert(key_file_read("key", key, &error) < 0 && error.fault == WEIR_REJECTED);
	cr_assert(strstr(error.text, message) != NULL, "%s", error.text);
}

SHELL_TEST(key_file, keygen_writes_a_private_fresh_key_once)

Test(key_file, is_read_however_it_was_pasted) {
	shell_call("paste_bytes_224_to_255");
	uint8_t key[KEY_FILE_KEY_SIZE];
	struct weir_error error = {0};
	cr_assert(key_file_read("key", key, &error) == 0, "%s", error.text);
	for (int i = 0; i < KEY_FILE_KEY_SIZE; i++)
		cr_assert(key[i] == 224 + i);
}

Test(key_file, weak_or_exposed_keys_are_refused) {
	expect_refused("No such file");
	shell_call("make_exposed_key");
	expect_refused("chmod 600 'key'");
	shell_call("make_long_key");
	expect_refused("too long");
	put_file("key", "abcd\n");
	expect_refused("too short: 4 hexadecimal digits");
	put_file("key", "a password\n");
	expect_refused("is not a key");
}
