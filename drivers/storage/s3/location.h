// The parts of s3://BUCKET/PREFIX.
#pragma once

#include "drivers/storage/backend/backend.h"

#define S3_KEY_MAX 1024

struct s3_location {
	char bucket[256];
	char prefix[S3_KEY_MAX - STORAGE_NAME_MAX]; // empty, or ends with a slash
};

// Its messages never repeat the URL, in which a user may have put a secret.
int s3_location_parse(const char *url, struct s3_location *location, struct weir_error *error);

// Percent-encoded exactly as Signature Version 4 has it.
struct s3_escaped {
	char text[3 * S3_KEY_MAX + 1];
};

// `text` has S3_KEY_MAX bytes at most. Those in `keep`, such as a path's slashes, stay as they are.
struct s3_escaped s3_escape(const char *text, const char *keep);
