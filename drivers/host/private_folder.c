#include "drivers/host/private_folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int private_folder(char path[PRIVATE_FOLDER_SIZE], struct weir_error *error) {
	struct stat status;
	snprintf(path, PRIVATE_FOLDER_SIZE, "/tmp/weir-%u", geteuid());
	if ((mkdir(path, S_IRWXU) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
		return weir_fail(error, "cannot make %s: %s", path, strerror(errno));
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
	    (status.st_mode & (S_IRWXG | S_IRWXO)))
		return weir_fail(
			error, "%s is not a folder that only this user can enter; remove it", path);
	return 0;
}
