// Says what holds a job back. These are pure functions of a picture; docs/troubleshooting.md gives
// the rules in words.
#pragma once

#include "control/checkpoint/history.h"
#include "control/metrics/picture.h"

#define CAUSE_SLOW_STAGE "slow-stage"
#define CAUSE_SKEW "skew"
#define CAUSE_FAN_OUT "fan-out"
#define CAUSE_NETWORK "network"
#define CAUSE_START checkpoint_wait_names[WAIT_START]
#define CAUSE_ALIGNMENT checkpoint_wait_names[WAIT_ALIGNMENT]
#define CAUSE_SNAPSHOT checkpoint_wait_names[WAIT_SNAPSHOT]
#define CAUSE_STORAGE checkpoint_wait_names[WAIT_STORAGE]

// {"findings": [{"cause", "stage", "task", "node", "evidence", "advice"}], "settled", "verdict"},
// with the root cause first. Until it is settled, too little has been seen to call the job healthy.
// It holds nothing from the job's records, so anyone may see it.
json_t *diagnose(const struct picture *picture);
// The same, but a finding of skew names the hot keys. Only for the job's owner.
json_t *diagnose_with_keys(const struct picture *picture);

// What a checkpoint that was triggered `age` ago is waiting for, or WAIT_NONE if the readings are
// too old to say. `saved` has, by stage name, an array with null for each task that has not
// acknowledged it.
struct checkpoint_blocker
diagnose_holdup(const struct picture *picture, uint32_t id, uint64_t age, const json_t *saved);

// Whether two findings have the same cause and stage.
bool findings_alike(const json_t *a, const json_t *b);
