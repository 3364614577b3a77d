// read-kafka and write-kafka against a real broker.
#include "tests/support/servers.h"

TestSuite(kafka, .init = scratch_enter, .fini = scratch_leave);

#define SCRIPTED(name) \
	Test(kafka, name) { \
		script_passes("kafka/kafka", #name); \
	}

SCRIPTED(formats_read_as_in_files)
SCRIPTED(mistakes_are_named)
SCRIPTED(lag_grows_while_the_reader_is_held)
SCRIPTED(first_offsets_survive_a_restore)
SCRIPTED(later_partitions_are_read_whole)
SCRIPTED(writes_survive_restores)
SCRIPTED(at_least_once_loses_nothing)
