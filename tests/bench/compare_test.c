// The scripts behind `./run bench`.
#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(compare, .init = scratch_enter, .fini = scratch_leave);

// The medians are 20 and 10, but the rounds' ratios are 1, 4 and 3.
Test(compare, a_ratio_is_taken_within_a_round) {
	need_root();
	expect_success(
		"cat >script <<'END'\n"
		"source " SOURCE_DIR "/bench/rig.sh; source $root/bench/race.sh\n"
		"next() { jq '{records_per_second: (. * 1e6)}' <(head -n 1 $1); sed -i 1d $1; }\n"
		"printf '%%s\\n' 10 20 30 >a; printf '%%s\\n' 10 5 10 | tee b >c\n"
		"heading test first/this; entrant one next a\n"
		"entrant two next b; target least 3; entrant three next c; target most 2.5\n"
		"entrant four false; target least 1; race work; echo failures $failures\n"
		"END\n"
		"BUILD=" BUILD_DIR " ROUNDS=3 bash script >out\n"
		"says out '^work +one +20 \\(10-30\\)$'\n"
		"says out 'two +10 \\(5-10\\) +3  at least 3: met$'\n"
		"says out 'three .* 3  at most 2.5: MISSED$'\n"
		"says out 'four +FAILED$'; says out 'failures 1'");
}

Test(compare, every_peer_in_c_moves_records) {
	need_root();
	expect_success("export BUILD=" BUILD_DIR
	               " FLINK_HOME= ROUNDS=1 RUN_SECONDS=0.01 SIZES=37 MTU=9000\n"
	               "test -x $BUILD/bench/peers/zeromq-exchange\n" SOURCE_DIR
	               "/bench/compare.sh memif >out\n"
	               "says out 'Flink is skipped'; test $(grep -cE '[1-9][0-9.]* \\(' out) = 8\n"
	               "exits 2 " SOURCE_DIR
	               "/bench/compare.sh memfi 2>why; says why 'choose from'");
}
