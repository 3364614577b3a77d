// What built-in operators and the graph tell each other beyond weir.h. Trailers are explained in
// dataplane/record/trailer.h.
#pragma once

#include <weir.h>

struct stage_flags {
	// An operator's `prepare` sets these.
	bool adds_trailers;        // it sends messages, with trailers if a later stage reads them
	bool reads_trailers;       // it writes messages, and needs those of each key in order
	bool checkpoints_at_start; // it chooses where to begin, and would choose anew after a crash

	// Where its records go, directly or through stages that only pass them on.
	bool feeds_trailer_reader;
	bool feeds_plain_reader;
};

struct stage_flags *stage_flags(const struct weir_stage *stage);
