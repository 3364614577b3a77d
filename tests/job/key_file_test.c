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

Test(key_file, keygen_writes_a_private_fresh_key_once) {
	expect_success("umask 0; weir keygen a; weir keygen b; [ $(stat -c %%a a) = 600 ]; cp a "
	               "before; ! cmp -s a b");
	expect_exit(2, "never overwritten", "weir keygen a");
	expect_exit(2, "never overwritten", "ln -s nowhere link; weir keygen link");
	expect_success("cmp a before; grep -qxE '[0-9a-f]{64}' a; [ ! -e nowhere ]");
}

Test(key_file, is_read_however_it_was_pasted) {
	expect_success("printf '\\xef\\xbb\\xbf %%s\\r\\n' $(printf %%02X {224..255}) >key; chmod "
	               "440 key");
	uint8_t key[KEY_FILE_KEY_SIZE];
	struct weir_error error = {0};
	cr_assert(key_file_read("key", key, &error) == 0, "%s", error.text);
	for (int i = 0; i < KEY_FILE_KEY_SIZE; i++)
		cr_assert(key[i] == 224 + i);
}

Test(key_file, weak_or_exposed_keys_are_refused) {
	expect_refused("No such file");
	expect_success("weir keygen key; chmod 644 key");
	expect_refused("chmod 600 'key'");
	expect_success("chmod 600 key; echo 00 >>key");
	expect_refused("too long");
	put_file("key", "abcd\n");
	expect_refused("too short: 4 hexadecimal digits");
	put_file("key", "a password\n");
	expect_refused("is not a key");
}
