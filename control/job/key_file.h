// The key that a job's nodes share, kept as 64 hexadecimal digits in a private file.
#pragma once

#include <weir.h>

#define KEY_FILE_KEY_SIZE 32
#define KEY_TEXT_SIZE (2 * KEY_FILE_KEY_SIZE + 1)

// Makes a new random key, as its digits. Sets errno if it fails.
bool key_make(char text[KEY_TEXT_SIZE]);
// Writes a new random key with mode 0600. Never replaces a file.
int key_file_create(const char *path, struct weir_error *error);
// Refuses a file that is open to other users.
int key_file_read(const char *path, uint8_t key[KEY_FILE_KEY_SIZE], struct weir_error *error);
// Reads a key from the text of a key file. `path` says in an error where that text is from.
int key_decode(
	const char *path, const char *text, size_t size, uint8_t *key, struct weir_error *error);
