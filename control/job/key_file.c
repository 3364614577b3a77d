#include "control/job/key_file.h"

#include "drivers/os/permissions.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DIGITS = 2 * KEY_FILE_KEY_SIZE, FILE_SIZE_MAX = 1024 };

bool key_make(char text[KEY_TEXT_SIZE]) {
	uint8_t key[KEY_FILE_KEY_SIZE];
	if (getentropy(key, sizeof(key)) != 0)
		return false;
	for (size_t i = 0; i < sizeof(key); i++)
		snprintf(text + 2 * i, 3, "%02x", key[i]);
	explicit_bzero(key, sizeof(key));
	return true;
}

static bool write_key(int fd) {
	char text[KEY_TEXT_SIZE];
	if (!key_make(text))
		return false;
	text[DIGITS] = '\n';
	errno = ENOSPC; // what a short write means
	bool written = write(fd, text, DIGITS + 1) == DIGITS + 1 && fsync(fd) == 0;
	explicit_bzero(text, sizeof(text));
	return written;
}

int key_file_create(const char *path, struct weir_error *error) {
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 && errno == EEXIST)
		return weir_reject(
			error, "%s already exists, and a key is never overwritten", path);
	if (fd < 0)
		return weir_reject(error, "cannot create %s: %s", path, strerror(errno));
	int result =
		write_key(fd) ? 0 : weir_fail(error, "cannot write %s: %s", path, strerror(errno));
	close(fd);
	if (result < 0)
		unlink(path);
	return result;
}

int key_decode(
	const char *path, const char *text, size_t size, uint8_t *key, struct weir_error *error) {
	size_t digits = 0;
	bool marked = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0;
	for (size_t i = marked ? 3 : 0; i < size; i++) {
		int digit = OPENSSL_hexchar2int(text[i]);
		if (isspace((uint8_t)text[i]))
			continue;
		if (digit < 0 || size > FILE_SIZE_MAX)
			return weir_reject(
				error,
				"%s is not a key of %d hexadecimal digits; make one with `weir "
				"keygen`",
				path, DIGITS);
		if (digits < DIGITS)
			key[digits / 2] = digits % 2 == 0 ? digit << 4 : key[digits / 2] | digit;
		digits++;
	}
	if (digits == DIGITS)
		return 0;
	return weir_reject(
		error,
		"the key in %s is too %s: %zu hexadecimal digits, not %d; make one with `weir "
		"keygen`",
		path, digits < DIGITS ? "short" : "long", digits, DIGITS);
}

int key_file_read(const char *path, uint8_t key[KEY_FILE_KEY_SIZE], struct weir_error *error) {
	char text[FILE_SIZE_MAX + 1];
	ssize_t size = secret_file_read("key file", path, text, sizeof(text), error);
	int result = size < 0 ? -1 : key_decode(path, text, size, key, error);
	explicit_bzero(text, sizeof(text));
	return result;
}
