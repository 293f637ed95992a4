#include "supervisord/remote/secret_text.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#define PREFIX "drover_" /* so that scanners can recognise a token that has leaked */
#define RANDOM_BYTES 32

char *
secret_new(void)
{
	unsigned char bytes[RANDOM_BYTES];

	if (getentropy(bytes, sizeof bytes) != 0)
		g_error("the kernel gives no random numbers: %s", g_strerror(errno));
	return g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, sizeof bytes);
}

char *
token_text_new(const char *name)
{
	g_autofree char *secret = secret_new();

	return g_strconcat(PREFIX, name, "_", secret, NULL);
}

char *
token_text_name(const char *text)
{
	const char *name = g_str_has_prefix(text, PREFIX) ? text + strlen(PREFIX) : NULL;
	const char *end = name ? strrchr(name, '_') : NULL;

	return end ? g_strndup(name, end - name) : NULL;
}

char *
token_text_hash(const char *text)
{
	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

bool
secrets_are_equal(const char *given, const char *right)
{
	size_t length = strlen(right);
	volatile unsigned char difference = 0;

	if (strlen(given) != length)
		return false;
	for (size_t i = 0; i < length; i++)
		difference |= (unsigned char)(given[i] ^ right[i]);
	return difference == 0;
}
