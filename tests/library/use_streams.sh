#!/usr/bin/env bash
# use_streams.sh PREFIX PYTHON_PACKAGE: builds and runs the installed examples of the transport, in
# this folder.
set -euxo pipefail
examples=$1/share/weir/examples

end_jobs() {
	local job
	for job in $(jobs -pr); do
		kill "$job"
	done
}
trap end_jobs EXIT

read -ra flags < <(pkg-config --cflags --libs weir-transport)
for name in shuffle request_response; do
	cc -O2 "$examples/$name.c" -o $name "${flags[@]}"
done

all=(127.0.0.1:27401 127.0.0.1:27402)
seq 500000 | ./shuffle "${all[0]}" "${all[@]}" >first &
seq 500001 1000000 | ./shuffle "${all[1]}" "${all[@]}" >second
wait $!
sort -n first second | cmp - <(seq 1000000)

./request_response "${all[0]}" &
[ "$(echo hello | ./request_response 127.0.0.1:0 "${all[0]}")" = HELLO ]

python3 -m venv venv
venv/bin/pip install -q "$2" "$(grep ^pyarrow "$2/requirements-dev.txt")"
venv/bin/python "$examples/arrow_batches.py" receive "${all[1]}" >batches &
venv/bin/python "$examples/arrow_batches.py" send "${all[1]}"
wait $!
grep 6553600 batches
