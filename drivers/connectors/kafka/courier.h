// Takes a spool's lots to its topic, each in one transaction with the writer's marker.
//
// librdkafka cannot resume another process's transaction, so none is held open across a checkpoint.
// The marker is a consumer group's offset for partition 0, which a transaction can include. The
// group and the transactional id are both weir-RUN-STAGE-WRITER.
#pragma once

#include "drivers/connectors/kafka/producer.h"
#include "drivers/connectors/spool/spool.h"

struct courier {
	struct weir_task *task;
	struct producer producer; // with its endpoint and error set by the owner
	struct spool *spool;
	bool restored; // an earlier epoch may have committed its lots
	struct client group;
	bool connected;
	int64_t marker; // its epoch, shifted left by 32, and its checkpoint; 0 for none
	bool commit_sent;
};

// False when out of memory.
bool courier_spool(struct spool *spool, struct message message);

// These wait for the brokers and retry. They return 0, WEIR_CLOSED or -1.

// Ends the writer's open transaction, if any, and checks its marker against the restore.
int courier_open(struct courier *courier);
int courier_commit(struct courier *courier, uint64_t checkpoint);

void courier_close(struct courier *courier);
