// Chooses the storage for a location.
#include "drivers/storage/storage.h"

#include "dataplane/base/error.h"
#include "drivers/storage/s3/s3.h"

#include <string.h>

static int scheme_size(const char *location) {
	size_t size = strspn(
		location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._");
	return strncmp(location + size, ":/", 2) == 0 ? (int)size : 0;
}

bool storage_is_url(const char *location) {
	return scheme_size(location) > 0;
}

int storage_check(const char *what, const char *location, struct weir_error *error) {
	if (!storage_is_url(location))
		return 0;
	// The rest of a URL may hold a password.
	if (strncasecmp(location, "s3:", 3) != 0)
		return weir_reject(
			error,
			"%s must be a folder or s3://BUCKET/PREFIX; %.*s:// URLs are not supported",
			what, scheme_size(location), location);
	return s3_check(location, error) < 0 ? error_prefix(error, "%s", what) : 0;
}

struct storage *storage_open(const char *location, struct weir_error *error) {
	if (storage_check("the location", location, error) < 0)
		return NULL;
	return storage_is_url(location) ? s3_storage_new(location, error)
					: folder_storage_new(location, error);
}
