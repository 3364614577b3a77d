// A draft is a file that is written under a name of its own, and renamed when it is whole. HDFS
// shows a file from the moment it is created, and a try that was given up may still reach the
// server, so each try writes a new file.
//
// A request can be repeated only while its content is in memory. So a large draft is written in
// parts, each a file that the NameNode then joins to the first.
#pragma once

#include "drivers/storage/hdfs/client.h"

struct hdfs_draft {
	struct hdfs_client *client;
	char target[STORAGE_NAME_MAX];
	char name[HDFS_NAME_MAX]; // empty until the server may have it
	char part[HDFS_NAME_MAX]; // likewise, for a later part that is not joined yet
	uint64_t size;            // of the parts that are written and joined
	struct buffer held;       // the next part
};

void draft_init(struct hdfs_draft *draft, struct hdfs_client *client, const char *target);
void draft_free(struct hdfs_draft *draft);

// These return 0 or -1.
int draft_append(struct hdfs_draft *draft, struct weir_bytes bytes, struct weir_error *error);
// After this the file called `name` is whole and on disk.
int draft_close(struct hdfs_draft *draft, struct weir_error *error);
