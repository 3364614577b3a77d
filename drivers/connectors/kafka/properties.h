// librdkafka's properties: weir's own, and the user's from `properties-file` and `properties`.
#pragma once

#include <librdkafka/rdkafka.h>
#include <weir.h>

// All return 0 or -1.

// `pairs` ends with a NULL name, or is NULL.
int properties_set(
	rd_kafka_conf_t *conf, const struct weir_pair *pairs, const struct weir_stage *stage,
	struct weir_error *error);
// Reads the file anew each time. `properties` overrides it.
int properties_set_users(
	rd_kafka_conf_t *conf, const struct weir_stage *stage, bool with_file,
	struct weir_error *error);
// The file exists only on the nodes that run the stage, so `prepare` must leave it out.
int properties_check(const struct weir_stage *stage, bool with_file, struct weir_error *error);
