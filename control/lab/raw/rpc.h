// Between trials the first node puts questions to the second, over the link under test: there may
// be no other. Both are JSON. An answer comes in pieces, each asked for until it arrives.
//
//   {"ask": "rig"}    {"ask": "begin", "trial", "reflect", "flows"}    {"ask": "counts"}    {"ask":
//   "end"}
#pragma once

#include "control/lab/raw/test_node.h"

// Takes the question. Gives the answer, or JSON's null if a mirror sent the question back, or NULL
// once `patience` is up.
json_t *talk_ask(struct station *station, json_t *question, uint64_t patience);
// Is the second node, until the first has finished.
int talk_serve(struct station *station, struct weir_error *error);
// Fails with why the peer may be silent.
int talk_silence(struct station *station, const char *advice, struct weir_error *error);
