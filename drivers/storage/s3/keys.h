// The keys that sign a request. They come from the environment, or else from the file that
// AWS_SHARED_CREDENTIALS_FILE names. No metadata service is asked.
#pragma once

#include <weir.h>

struct s3_keys {
	char access_key[256];
	char secret_key[256];
	char session_token[8192]; // may be empty
};

// Call it for each request, so that a job takes up temporary keys that were renewed in the file.
int s3_keys_read(struct s3_keys *keys, struct weir_error *error);
// Whether text from the server contains a secret, and so must be kept out of messages.
bool s3_keys_show_in(const struct s3_keys *keys, const char *text);
