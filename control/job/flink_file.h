// Reads a Flink configuration in either of its forms. config.yaml is YAML. flink-conf.yaml is not,
// despite its name: Flink cuts each line at "#" and splits it at the first ": ".
#pragma once

#include "control/job/loader.h"

// A mapping with dotted keys, which may repeat. A line that lacks ": " gives an empty YAML node
// whose text is NULL. NULL after an error.
struct doc_node *flink_file_read(struct loader *loader, const char *path);
