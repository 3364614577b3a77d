#include "dataplane/transport/packet_protection.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <intel-ipsec-mb.h>
#include <isa-l/crc.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct keyring {
	uint8_t hello_key[32];
	uint8_t cluster_key[CLUSTER_KEY_SIZE];
	IMB_MGR *cipher;
};

struct traffic_keys {
	// By the phase's parity, so that packets reordered around a change of key still open.
	struct gcm_key_data schedule[2];
	uint64_t phase[2];
	struct wire_token nonces[2];
	struct keyring *keyring;
};

static bool derive(const uint8_t *cluster_key, struct weir_bytes info, uint8_t *key, size_t size) {
	static const uint8_t salt[] = "weir wire 1";
	EVP_PKEY_CTX *hkdf = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
	bool derived = hkdf != NULL && EVP_PKEY_derive_init(hkdf) > 0 &&
		EVP_PKEY_CTX_set_hkdf_md(hkdf, EVP_sha256()) > 0 &&
		EVP_PKEY_CTX_set1_hkdf_salt(hkdf, salt, sizeof(salt) - 1) > 0 &&
		EVP_PKEY_CTX_set1_hkdf_key(hkdf, cluster_key, CLUSTER_KEY_SIZE) > 0 &&
		EVP_PKEY_CTX_add1_hkdf_info(hkdf, info.data, (int)info.size) > 0 &&
		EVP_PKEY_derive(hkdf, key, &size) > 0;
	EVP_PKEY_CTX_free(hkdf);
	return derived;
}

struct keyring *keyring_new(const uint8_t key[CLUSTER_KEY_SIZE], struct weir_error *error) {
	struct keyring *keyring = calloc(1, sizeof(*keyring));
	if (keyring == NULL || (keyring->cipher = alloc_mb_mgr(0)) == NULL ||
	    !derive(key, (struct weir_bytes){"hello", 5}, keyring->hello_key,
	            sizeof(keyring->hello_key))) {
		keyring_free(keyring);
		weir_fail(error, "cannot set up the ciphers");
		return NULL;
	}
	init_mb_mgr_auto(keyring->cipher, NULL);
	memcpy(keyring->cluster_key, key, CLUSTER_KEY_SIZE);
	return keyring;
}

void keyring_free(struct keyring *keyring) {
	if (keyring == NULL)
		return;
	if (keyring->cipher != NULL)
		free_mb_mgr(keyring->cipher);
	OPENSSL_cleanse(keyring, sizeof(*keyring));
	free(keyring);
}

int protection_init(
	struct packet_protection *protection, struct keyring *keyring, struct weir_error *error) {
	*protection = (struct packet_protection){0};
	if (keyring == NULL)
		return 0;
	protection->keys = aligned_alloc(64, (sizeof(*protection->keys) + 63) / 64 * 64);
	if (protection->keys == NULL)
		return error_no_memory(error);
	protection->keys->keyring = keyring;
	return 0;
}

void protection_start(
	struct packet_protection *protection, const struct wire_token *from,
	const struct wire_token *to) {
	const struct wire_token nonces[2] = {*from, *to};
	uint64_t identity = XXH3_64bits(nonces, sizeof(nonces));
	protection->session = (uint32_t)identity;
	protection->crc_seed = identity >> 32;
	if (protection->keys != NULL) {
		memcpy(protection->keys->nonces, nonces, sizeof(nonces));
		protection->keys->phase[0] = protection->keys->phase[1] = NEVER;
	}
}

void protection_free(struct packet_protection *protection) {
	if (protection->keys != NULL)
		OPENSSL_cleanse(protection->keys, sizeof(*protection->keys));
	free(protection->keys);
}

// NULL if the key cannot be made.
static const struct gcm_key_data *key_for(struct traffic_keys *keys, uint64_t phase) {
	struct gcm_key_data *schedule = &keys->schedule[phase % 2];
	if (keys->phase[phase % 2] == phase)
		return schedule;
	const struct WIRE_PACKED {
		struct wire_token from, to;
		uint64_t phase;
	} info = {keys->nonces[0], keys->nonces[1], phase};
	uint8_t key[16];
	if (!derive(keys->keyring->cluster_key, (struct weir_bytes){&info, sizeof(info)}, key,
	            sizeof(key)))
		return NULL;
	IMB_AES128_GCM_PRE(keys->keyring->cipher, key, schedule);
	OPENSSL_cleanse(key, sizeof(key));
	keys->phase[phase % 2] = phase;
	return schedule;
}

static uint32_t crc_of(const struct wire_header *header, uint32_t seed) {
	return ~crc32_iscsi((uint8_t *)header, (int)sizeof(*header) + header->size, ~seed);
}

static uint8_t *check_of(const struct wire_header *header) {
	return (uint8_t *)(header + 1) + header->size;
}

static uint32_t add_crc(struct wire_header *header, uint32_t seed) {
	uint32_t crc = crc_of(header, seed);
	memcpy(check_of(header), &crc, sizeof(crc));
	return sizeof(*header) + header->size + WIRE_CRC_SIZE;
}

static bool crc_holds(const struct wire_header *header, uint32_t seed) {
	uint32_t crc = crc_of(header, seed);
	return memcmp(check_of(header), &crc, sizeof(crc)) == 0;
}

// The header ends with the session and the packet number, which make the 96-bit nonce.
static const uint8_t *nonce_of(const struct wire_header *header) {
	return (const uint8_t *)header + offsetof(struct wire_header, session);
}

uint32_t packet_protect(struct packet_protection *protection, struct wire_header *header) {
	uint8_t *body = (uint8_t *)(header + 1);
	if (protection->keys == NULL)
		return add_crc(header, protection->crc_seed);
	const struct gcm_key_data *key =
		key_for(protection->keys, header->packet >> KEY_PHASE_BITS);
	if (key == NULL) {
		header->packet = 0; // still in the clear
		return sizeof(*header);
	}
	struct gcm_context_data context;
	IMB_AES128_GCM_ENC(
		protection->keys->keyring->cipher, key, &context, body, body, header->size,
		nonce_of(header), (const uint8_t *)header, sizeof(*header), check_of(header),
		WIRE_TAG_SIZE);
	return sizeof(*header) + header->size + WIRE_TAG_SIZE;
}

bool packet_unprotect(
	struct packet_protection *protection, struct wire_header *header, uint64_t largest) {
	struct traffic_keys *keys = protection->keys;
	if (keys == NULL)
		return crc_holds(header, protection->crc_seed);
	// A forged packet number must not make us derive a key for each packet.
	uint64_t phase = header->packet >> KEY_PHASE_BITS;
	if (keys->phase[phase % 2] != phase && phase - (largest >> KEY_PHASE_BITS) > 1)
		return false;
	const struct gcm_key_data *key = key_for(keys, phase);
	if (key == NULL)
		return false;
	uint8_t *body = (uint8_t *)(header + 1);
	uint8_t tag[WIRE_TAG_SIZE];
	struct gcm_context_data context;
	IMB_AES128_GCM_DEC(
		keys->keyring->cipher, key, &context, body, body, header->size, nonce_of(header),
		(const uint8_t *)header, sizeof(*header), tag, sizeof(tag));
	return CRYPTO_memcmp(tag, check_of(header), sizeof(tag)) == 0;
}

static bool hello_mac(
	const struct keyring *keyring, const struct wire_header *header,
	uint8_t mac[EVP_MAX_MD_SIZE]) {
	return HMAC(EVP_sha256(), keyring->hello_key, sizeof(keyring->hello_key),
	            (const uint8_t *)header, sizeof(*header) + offsetof(struct wire_hello, mac),
	            mac, NULL) != NULL;
}

uint32_t hello_seal(const struct keyring *keyring, struct wire_header *header) {
	struct wire_hello *hello = (struct wire_hello *)(header + 1);
	uint8_t mac[EVP_MAX_MD_SIZE] = {0};
	if (keyring != NULL) {
		hello->flags |= HELLO_KEYED;
		hello_mac(keyring, header, mac);
	}
	memcpy(hello->mac, mac, sizeof(hello->mac));
	return add_crc(header, 0);
}

bool hello_intact(const struct wire_header *header) {
	return crc_holds(header, 0);
}

bool hello_authentic(const struct keyring *keyring, const struct wire_header *header) {
	const struct wire_hello *hello = (const struct wire_hello *)(header + 1);
	if (keyring == NULL)
		return !(hello->flags & HELLO_KEYED);
	uint8_t mac[EVP_MAX_MD_SIZE];
	return hello_mac(keyring, header, mac) &&
		CRYPTO_memcmp(mac, hello->mac, sizeof(hello->mac)) == 0;
}
