#include "port/steering.h"

#include <stdlib.h>
#include <string.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "base/siphash.h"

#define TABLE_BITS 9
#define TABLE_ENTRIES (1U << TABLE_BITS)

/* The hash's input is the source and destination addresses, and then their ports. */
#define V4_PORTS_AT 8
#define V6_PORTS_AT 32
#define INPUT_BYTES 36

struct mr_steering {
	unsigned first_worker, worker_count;
	unsigned entries_in_use;
	uint8_t owners[TABLE_ENTRIES];
	/* Toeplitz is linear: a hash is the XOR of what each byte contributes from its place. */
	uint32_t contribution[INPUT_BYTES][256];
	uint8_t key[MR_RSS_KEY_BYTES];
};

/* The 32 bits of the key that start at this bit: what that bit of the input contributes. */
static uint32_t key_window(const uint8_t *key, unsigned bit)
{
	rte_be64_t word;

	memcpy(&word, key + bit / 8, sizeof(word));
	return rte_be_to_cpu_64(word) << bit % 8 >> 32;
}

static void tabulate(struct mr_steering *steering)
{
	for (unsigned place = 0; place < INPUT_BYTES; place++) {
		uint32_t *row = steering->contribution[place];

		row[0] = 0;
		for (unsigned bit = 0; bit < 8; bit++) {
			uint32_t window = key_window(steering->key, place * 8 + 7 - bit);

			for (unsigned lower = 0; lower < 1U << bit; lower++)
				row[(1U << bit) + lower] = row[lower] ^ window;
		}
	}
}

/* Whether bits 1 to 12 of the port at this place reach every entry, by Gaussian elimination. */
static bool port_reaches_every_entry(const uint8_t *key, unsigned place)
{
	uint32_t basis[TABLE_BITS] = { 0 };
	unsigned rank = 0;

	for (unsigned bit = 1; bit <= 12; bit++) {
		uint32_t vector = key_window(key, place * 8 + 15 - bit) % TABLE_ENTRIES;

		while (vector && basis[__builtin_ctz(vector)])
			vector ^= basis[__builtin_ctz(vector)];
		if (vector) {
			basis[__builtin_ctz(vector)] = vector;
			rank++;
		}
	}
	return rank == TABLE_BITS;
}

/* Some random keys would leave a worker without one client's flows, or without source ports. */
static bool key_spreads_ports(const uint8_t *key)
{
	return port_reaches_every_entry(key, V4_PORTS_AT) &&
	       port_reaches_every_entry(key, V4_PORTS_AT + 2) &&
	       port_reaches_every_entry(key, V6_PORTS_AT) &&
	       port_reaches_every_entry(key, V6_PORTS_AT + 2);
}

static void draw_key(uint8_t *key, const uint64_t secret[2])
{
	const struct mr_secret hash_key = { { secret[0], secret[1] } };
	uint64_t label_and_counter[2] = { 'R' << 16 | 'S' << 8 | 'S', 0 };

	do {
		for (unsigned at = 0; at < MR_RSS_KEY_BYTES; at += sizeof(uint64_t)) {
			uint64_t word = mr_siphash(&hash_key, label_and_counter, 2);

			memcpy(key + at, &word, sizeof(word));
			label_and_counter[1]++;
		}
	} while (!key_spreads_ports(key));
}

static void deal_entries(struct mr_steering *steering, unsigned entries)
{
	steering->entries_in_use = entries;
	for (unsigned i = 0; i < TABLE_ENTRIES; i++)
		steering->owners[i] = steering->first_worker + i % entries % steering->worker_count;
}

struct mr_steering *mr_steering_create(unsigned loop_count, const uint64_t secret[2])
{
	struct mr_steering *steering = malloc(sizeof(*steering));

	if (!steering)
		return NULL;
	steering->first_worker = loop_count > 1;
	steering->worker_count = loop_count > 1 ? loop_count - 1 : 1;
	deal_entries(steering, TABLE_ENTRIES);
	draw_key(steering->key, secret);
	tabulate(steering);
	return steering;
}

void mr_steering_destroy(struct mr_steering *steering)
{
	free(steering);
}

static inline uint32_t hash_four(const struct mr_steering *steering, unsigned place,
				 const uint8_t *bytes)
{
	const uint32_t(*rows)[256] = steering->contribution + place;

	return rows[0][bytes[0]] ^ rows[1][bytes[1]] ^ rows[2][bytes[2]] ^ rows[3][bytes[3]];
}

uint32_t mr_steering_hash(const struct mr_steering *steering, const struct mr_ip_addr *remote,
			  const struct mr_ip_addr *local, rte_be16_t remote_port,
			  rte_be16_t local_port)
{
	uint8_t ports[4];

	memcpy(ports, &remote_port, 2);
	memcpy(ports + 2, &local_port, 2);
	if (mr_ip_addr_is_v4(remote))
		return hash_four(steering, 0, remote->bytes + 12) ^
		       hash_four(steering, 4, local->bytes + 12) ^
		       hash_four(steering, V4_PORTS_AT, ports);

	uint32_t hash = hash_four(steering, V6_PORTS_AT, ports);

	for (unsigned at = 0; at < 16; at += 4)
		hash ^= hash_four(steering, at, remote->bytes + at) ^
			hash_four(steering, 16 + at, local->bytes + at);
	return hash;
}

unsigned mr_steering_owner_of_hash(const struct mr_steering *steering, uint32_t hash)
{
	return steering->owners[hash % TABLE_ENTRIES];
}

unsigned mr_steering_owner(const struct mr_steering *steering, const struct mr_ip_addr *remote,
			   const struct mr_ip_addr *local, rte_be16_t remote_port,
			   rte_be16_t local_port)
{
	if (steering->worker_count == 1)
		return steering->first_worker;
	return mr_steering_owner_of_hash(
		steering, mr_steering_hash(steering, remote, local, remote_port, local_port));
}

const uint8_t *mr_steering_key(const struct mr_steering *steering)
{
	return steering->key;
}

void mr_steering_set_key(struct mr_steering *steering, const uint8_t *key, uint8_t len)
{
	memcpy(steering->key, key, len);
	tabulate(steering);
}

bool mr_steering_fit_table(struct mr_steering *steering, unsigned nic_entries)
{
	if (!rte_is_power_of_2(nic_entries) || nic_entries < steering->worker_count)
		return false;
	deal_entries(steering, RTE_MIN(nic_entries, steering->entries_in_use));
	return true;
}
