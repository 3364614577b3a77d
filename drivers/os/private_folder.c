#include "drivers/os/private_folder.h"

#include "drivers/os/files.h"
#include "drivers/os/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_PLACE "/tmp"
#define BY_DESCRIPTOR "/proc/self/fd/%d"
#define SPARE_NAMES 9
#define NAME_SIZE 20

// This user's id in the parent user namespace, which may share /tmp with this one.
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

// A directory that may hold the private folder.
struct parent_folder {
	const char *name;
	char path[32]; // as in struct private_folder
	int fd;
};

static bool open_place(struct parent_folder *place, unsigned number) {
	const char *const names[PRIVATE_FOLDER_PLACES] = {
		USUAL_PLACE, getenv("TMPDIR"), getenv("XDG_RUNTIME_DIR"), "/dev/shm"};
	*place = (struct parent_folder){names[number], USUAL_PLACE};
	if (place->name == NULL ||
	    (place->fd = open(place->name, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return false;
	if (number != 0)
		snprintf(place->path, sizeof(place->path), BY_DESCRIPTOR, place->fd);
	return true;
}

// Inside a user namespace every unmapped owner appears as `nobody`, so st_uid is not enough.
// O_NOATIME succeeds only for the real owner.
static bool open_if_private(
	struct private_folder *folder, const struct parent_folder *place, const char *name) {
	struct stat status;
	const int fd = openat(
		place->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
	if (fd < 0)
		return false;
	if (fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
	    (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
		close(fd);
		return false;
	}
	folder->fd = fd;
	if (strcmp(place->path, USUAL_PLACE) == 0)
		snprintf(folder->path, sizeof(folder->path), USUAL_PLACE "/%.20s", name);
	else
		snprintf(folder->path, sizeof(folder->path), BY_DESCRIPTOR, fd);
	return true;
}

static const char *folder_name(char name[NAME_SIZE], int spare) {
	if (spare == 0)
		snprintf(name, NAME_SIZE, "weir-%u", outer_uid());
	else
		snprintf(name, NAME_SIZE, "weir-%u+%d", outer_uid(), spare);
	return name;
}

// In nested user namespaces one user has several ids, so a folder is recognised by its owner and
// not by the id in its name.
static bool find_in(struct private_folder *folder, const struct parent_folder *place) {
	char usual[NAME_SIZE];
	if (open_if_private(folder, place, folder_name(usual, 0)))
		return true;
	struct sysfs_list folders = sysfs_list("%s/weir-[0-9]*", place->path);
	bool found = false;
	for (size_t i = 0; i < folders.count && !found; i++) {
		const char *name = sysfs_name(&folders, i);
		const char *number = name + strlen("weir-");
		found = strlen(name) < NAME_SIZE && number[strspn(number, "0123456789+")] == '\0' &&
			open_if_private(folder, place, name);
	}
	sysfs_list_free(&folders);
	return found;
}

static int
make_in(struct private_folder *folder, const struct parent_folder *place,
        struct weir_error *error) {
	char name[NAME_SIZE];
	for (int spare = 0; spare <= SPARE_NAMES; spare++) {
		if (mkdirat(place->fd, folder_name(name, spare), S_IRWXU) != 0 && errno != EEXIST)
			return file_fail(error, "make a folder in", place->name);
		if (open_if_private(folder, place, name))
			return 0;
	}
	return weir_fail(
		error, "%s/%s is not a folder that only this user can enter; remove it",
		place->name, name);
}

static int open_in(struct private_folder *folder, unsigned number, struct weir_error *error) {
	struct parent_folder place;
	if (!open_place(&place, number))
		return file_fail(error, "open", place.name != NULL ? place.name : "");
	int result = find_in(folder, &place) ? 0 : make_in(folder, &place, error);
	// The file system may have become read-only since the folder was made.
	if (result == 0 && faccessat(folder->fd, ".", W_OK, AT_EACCESS) < 0) {
		result = file_fail(error, "write in", place.name);
		private_folder_close(folder);
	}
	close(place.fd);
	return result;
}

int private_folder_open(struct private_folder *folder, struct weir_error *error) {
	struct weir_error first;
	struct weir_error later;
	for (unsigned place = 0; place < PRIVATE_FOLDER_PLACES; place++)
		if (open_in(folder, place, place == 0 ? &first : &later) == 0)
			return 0;
	return weir_fail(
		error, "%s; set TMPDIR to a folder where weir can put its sockets", first.text);
}

bool private_folder_find(struct private_folder *folder, unsigned place) {
	struct parent_folder opened;
	if (!open_place(&opened, place))
		return false;
	bool found = find_in(folder, &opened);
	close(opened.fd);
	return found;
}

void private_folder_close(struct private_folder *folder) {
	if (folder->path[0] != '\0')
		close(folder->fd);
	*folder = (struct private_folder){0};
}
