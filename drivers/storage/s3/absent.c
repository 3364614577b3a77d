// In place of the rest of this folder, in a build without S3.
#include "drivers/storage/s3/s3.h"

int s3_check(const char *location, struct weir_error *error) {
	(void)location;
	return weir_reject(
		error,
		"this weir was built without S3; install libcurl4-openssl-dev and libexpat1-dev, "
		"and build it with -Ds3=enabled");
}

struct storage *s3_storage_new(const char *location, struct weir_error *error) {
	s3_check(location, error);
	return NULL;
}
