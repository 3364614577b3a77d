// The figures of past checkpoints: a JSON array of entries, oldest first, as `weir checkpoints
// --json` shows them. Only the latest entries keep their tasks' rows.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

// What a checkpoint can wait for.
#define CAUSE_START "checkpoint-start"
#define CAUSE_ALIGNMENT "checkpoint-alignment"
#define CAUSE_SNAPSHOT "checkpoint-snapshot"
#define CAUSE_STORAGE "checkpoint-storage"

json_t *history_entry(uint32_t id, const char *purpose, uint32_t tasks);
// A `brief` history forgets the entries that only a summary would list.
void history_add(json_t *history, json_t *entry, bool brief);
void history_acknowledge(
	json_t *entry, const char *stage, uint32_t task, const char *node, json_t *statistics,
	uint64_t elapsed);
void history_complete(json_t *entry, uint64_t duration);
void history_fail(json_t *entry, const char *cause, uint64_t age);

// Notes what the entry waits for, as one of the causes above and a place. `stage` may be NULL.
void history_hold(
	json_t *entry, const char *cause, const char *stage, uint32_t task, const char *node);

// NULL if none has.
const json_t *history_last_completed(const json_t *history);
uint64_t history_last_id(const json_t *history);
// Copies of the latest entries: those to show, and the fewer to keep in the log.
json_t *history_recent(const json_t *history);
json_t *history_to_keep(const json_t *history);
