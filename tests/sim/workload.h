// Operators whose whole effect can be checked:
//   numbers  makes `records` records of many sizes, up to `longest`, over `keys` keys
//   total    counts each key's records in keyed state, and emits the counts at the end
//   collect  a two-phase-commit sink into an external store, which no crash rolls back; it checks
//            each record's bytes and description, and the order on a channel from `numbers`
// `send-numbers` and `to-program` do the same through endpoints; see program.h.
#pragma once

#include <weir.h>

#define NUMBERS_MAX 100000

// Leads every value.
struct mark {
	uint32_t number; // of the record, or of the key in a total
	uint32_t weight; // 0 for a record
};

extern const struct weir_operator numbers_operator;
extern const struct weir_operator collect_operator;
extern const struct weir_operator *const workload_operators[];

// Sends and marks the next records of a source whose task `numbers` has opened, or else finishes
// it. Returns as weir_send does.
int numbers_send(struct weir_endpoint *endpoint, bool *finished);

// Empties the external store of `collect`.
void workload_reset(void);
// How often a `collect` stage has committed a record, or the total that it has committed for a key.
uint64_t workload_records(uint32_t stage, uint32_t number);
uint64_t workload_total(uint32_t stage, uint32_t key);
static inline uint32_t workload_key(uint32_t number, uint32_t keys) {
	return number * 2654435761U % keys;
}
