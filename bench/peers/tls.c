// TLS 1.3 with AES-128-GCM, through OpenSSL. A TLS record holds at most 16 KiB, so both directions
// are buffered to move many records in one system call.
#include "bench/peers/connection.h"
#include "dataplane/base/units.h"

#include <err.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <string.h>

#define BUFFER_SIZE (256 * KIB)
#define KEY_SIZE 32

static SSL *session;

// The key is no secret: it only spares the benchmark a certificate.
static unsigned server_key(SSL *ssl, const char *identity, unsigned char *key, unsigned capacity) {
	(void)ssl;
	(void)identity;
	if (capacity < KEY_SIZE)
		return 0;
	memset(key, 1, KEY_SIZE);
	return KEY_SIZE;
}

static unsigned client_key(
	SSL *ssl, const char *hint, char *identity, unsigned identity_capacity, unsigned char *key,
	unsigned capacity) {
	(void)hint;
	snprintf(identity, identity_capacity, "bench");
	return server_key(ssl, identity, key, capacity);
}

void connection_start(int fd, bool accepted) {
	signal(SIGPIPE, SIG_IGN);
	SSL_CTX *context = SSL_CTX_new(TLS_method());
	if (context == NULL || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
	    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1)
		errx(1, "OpenSSL has no TLS 1.3 with AES-128-GCM");
	SSL_CTX_set_psk_server_callback(context, server_key);
	SSL_CTX_set_psk_client_callback(context, client_key);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_read_ahead(context, 1);
	SSL_CTX_set_default_read_buffer_len(context, BUFFER_SIZE);
	BIO *buffer = BIO_new(BIO_f_buffer());
	if ((session = SSL_new(context)) == NULL || buffer == NULL ||
	    BIO_set_write_buffer_size(buffer, BUFFER_SIZE) != 1)
		errx(1, "out of memory");
	SSL_set_bio(
		session, BIO_new_socket(fd, BIO_NOCLOSE),
		BIO_push(buffer, BIO_new_socket(fd, BIO_NOCLOSE)));
	if ((accepted ? SSL_accept(session) : SSL_connect(session)) != 1)
		errx(1, "the TLS handshake has failed");
	if (accepted)
		fcntl(fd, F_SETFL, O_NONBLOCK);
}

bool connection_send(const void *data, size_t size) {
	size_t written = 0;
	return SSL_write_ex(session, data, size, &written) == 1 &&
		BIO_flush(SSL_get_wbio(session)) == 1;
}

size_t connection_receive(void *buffer, size_t capacity) {
	size_t got = 0;
	if (SSL_read_ex(session, buffer, capacity, &got) != 1 &&
	    SSL_get_error(session, 0) != SSL_ERROR_WANT_READ)
		errx(1, "the sender has gone");
	return got;
}
