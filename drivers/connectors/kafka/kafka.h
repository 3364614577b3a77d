#pragma once

#include <weir.h>

extern const struct weir_operator read_kafka_operator;
extern const struct weir_operator write_kafka_operator;
