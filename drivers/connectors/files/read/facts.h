// What must stay the same for saved positions to mean the same rows.
#pragma once

#include "drivers/connectors/files/read/listing.h"

// Whether each node reads its own files.
bool files_are_local(const struct weir_stage *stage);

int facts_add_file(struct weir_stage *stage, const struct listed *file, struct weir_error *error);
// The ids of local splits say which node has them only while the tasks stay where they are.
int facts_add_placement(struct weir_stage *stage, struct weir_error *error);
