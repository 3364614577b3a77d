# shellcheck shell=bash
# `weir keygen`, and key files for key_file_test.c to read.

keygen_writes_a_private_fresh_key_once() {
	umask 0
	weir keygen a
	weir keygen b
	[ "$(stat -c %a a)" = 600 ]
	exits 1 cmp -s a b
	cp a before
	exits_saying 2 'never overwritten' weir keygen a
	cmp a before
	says a '^[0-9a-f]{64}$'
	ln -s nowhere link
	exits_saying 2 'never overwritten' weir keygen link
	[ ! -e nowhere ]
}

# With a byte order mark, a space, capitals and CRLF.
paste_bytes_224_to_255() {
	printf '\xef\xbb\xbf %s\r\n' "$(printf %02X {224..255})" >key
	chmod 440 key
}

make_exposed_key() {
	weir keygen key
	chmod 644 key
}

make_long_key() {
	rm -f key
	weir keygen key
	echo 00 >>key
}
