#include "handler/tls_sessions.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <rte_jhash.h>

/* Two servers that share a slot take it from each other, which costs only a full handshake. */
#define SLOTS 4096

struct entry {
	struct mr_tls_server_id server;
	SSL_SESSION *session;
};

struct mr_tls_sessions {
	pthread_mutex_t lock;
	struct entry *slots[SLOTS];
};

static struct entry **slot_of(struct mr_tls_sessions *sessions,
			      const struct mr_tls_server_id *server)
{
	return &sessions->slots[rte_jhash(server, sizeof(*server), 0) % SLOTS];
}

static void free_entry(struct entry *entry)
{
	if (entry)
		SSL_SESSION_free(entry->session);
	free(entry);
}

/* Sessions go in and out as copies, because a connection goes on changing its own. */
static int remember(SSL *ssl, SSL_SESSION *session)
{
	struct mr_tls_sessions *sessions = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
	const struct mr_tls_server_id *server = SSL_get_app_data(ssl);
	struct entry *fresh = malloc(sizeof(*fresh)), **slot = slot_of(sessions, server);

	if (!fresh)
		return 0;
	*fresh = (struct entry){ *server, SSL_SESSION_dup(session) };
	pthread_mutex_lock(&sessions->lock);

	struct entry *old = *slot;

	*slot = fresh;
	pthread_mutex_unlock(&sessions->lock);
	free_entry(old);
	return 0;
}

struct mr_tls_sessions *mr_tls_sessions_create(SSL_CTX *context)
{
	struct mr_tls_sessions *sessions = calloc(1, sizeof(*sessions));

	if (!sessions || !SSL_CTX_set_app_data(context, sessions)) {
		free(sessions);
		return NULL;
	}
	pthread_mutex_init(&sessions->lock, NULL);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
	SSL_CTX_sess_set_new_cb(context, remember);
	return sessions;
}

void mr_tls_sessions_destroy(struct mr_tls_sessions *sessions)
{
	if (!sessions)
		return;
	for (size_t i = 0; i < SLOTS; i++)
		free_entry(sessions->slots[i]);
	pthread_mutex_destroy(&sessions->lock);
	free(sessions);
}

void mr_tls_sessions_offer(struct mr_tls_sessions *sessions, SSL *ssl)
{
	const struct mr_tls_server_id *server = SSL_get_app_data(ssl);
	struct entry **slot = slot_of(sessions, server);
	SSL_SESSION *session = NULL;

	pthread_mutex_lock(&sessions->lock);
	if (*slot && (*slot)->session && memcmp(&(*slot)->server, server, sizeof(*server)) == 0)
		session = SSL_SESSION_dup((*slot)->session);
	pthread_mutex_unlock(&sessions->lock);
	SSL_set_session(ssl, session);
	SSL_SESSION_free(session);
}
