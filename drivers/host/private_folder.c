#include "drivers/host/private_folder.h"

#include "drivers/host/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARENT "/tmp"
#define SPARE_NAMES 9

// Who this user is to the user namespace above this one, with which it may share /tmp.
static unsigned outer_uid(void) {
	char *map = sysfs_file("/proc/self/uid_map");
	unsigned uid = geteuid();
	for (char *at = map; at != NULL;) {
		const unsigned long inner = strtoul(at, &at, 10);
		const unsigned long outer = strtoul(at, &at, 10);
		const unsigned long count = strtoul(at, &at, 10);
		if (count == 0)
			break;
		if (uid - inner < count) {
			uid += outer - inner;
			break;
		}
	}
	free(map);
	return uid;
}

// All owners that a namespace does not map look like `nobody`, but O_NOATIME is refused for them.
static bool is_private(const char *path) {
	struct stat status;
	const int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
	if (fd < 0)
		return false;
	const bool is = fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
		(status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
	close(fd);
	return is;
}

// Nested namespaces know one user by several numbers, so the owner decides, and not the name.
static bool find_private(char path[PRIVATE_FOLDER_SIZE]) {
	struct sysfs_list folders = sysfs_list(PARENT "/weir-[0-9]*");
	bool found = false;
	for (size_t i = 0; i < folders.count && !found; i++) {
		const char *number = sysfs_name(&folders, i) + strlen("weir-");
		snprintf(path, PRIVATE_FOLDER_SIZE, PARENT "/weir-%.12s", number);
		found = number[strspn(number, "0123456789+")] == '\0' && is_private(path);
	}
	sysfs_list_free(&folders);
	return found;
}

static void name_folder(char path[PRIVATE_FOLDER_SIZE], unsigned uid, int spare) {
	if (spare == 0)
		snprintf(path, PRIVATE_FOLDER_SIZE, PARENT "/weir-%u", uid);
	else
		snprintf(path, PRIVATE_FOLDER_SIZE, PARENT "/weir-%u+%d", uid, spare);
}

int private_folder(char path[PRIVATE_FOLDER_SIZE], struct weir_error *error) {
	const unsigned uid = outer_uid();
	name_folder(path, uid, 0);
	if (is_private(path) || find_private(path))
		return 0;
	for (int spare = 0; spare <= SPARE_NAMES; spare++) {
		name_folder(path, uid, spare);
		if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
			return weir_fail(error, "cannot make %s: %s", path, strerror(errno));
		if (is_private(path))
			return 0;
	}
	return weir_fail(
		error, "%s is not a folder that only this user can enter; remove it", path);
}
