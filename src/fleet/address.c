#include "fleet/address.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/affix.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_HOST_LENGTH 253
#define DEFAULT_NAME "perch"

static const struct scheme {
    const char *prefix;
    enum fleet_service service;
    unsigned port;
} schemes[] = {
    {"clickhouse+http://", SERVICE_CLICKHOUSE, 8123},
    {"clickhouse+https://", SERVICE_CLICKHOUSE, 8443},
    {"pyroscope+http://", SERVICE_PYROSCOPE, 4040},
    {"pyroscope+https://", SERVICE_PYROSCOPE, 443},
};

bool is_fleet_address(const char *text)
{
    size_t length = strspn(text, LETTERS DIGITS "+");

    return length && starts_with(text + length, "://");
}

static struct error *malformed(const char *problem)
{
    return error_with_hint(error_new("the address %s", problem),
                           "write clickhouse+http://HOST:PORT/DATABASE, or +https");
}

/* 0 if there is none. */
static size_t host_length(const char *text)
{
    if (*text != '[')
        return strspn(text, LETTERS DIGITS ".-_");

    size_t inside = strspn(text + 1, DIGITS "abcdefABCDEF:.");
    return inside && text[inside + 1] == ']' ? inside + 2 : 0;
}

static struct error *parse_name(const char *text, struct fleet_address *out)
{
    bool is_database = out->service == SERVICE_CLICKHOUSE;
    size_t length = strspn(text, is_database ? LETTERS DIGITS "_" : LETTERS DIGITS "_.-");

    if (text[length + (text[length] == '/')] || length >= sizeof(out->name))
        return error_with_hint(error_new("the address does not end in the name of %s",
                                         is_database ? "a database" : "an application"),
                               "use up to %zu letters, digits and underscores",
                               sizeof(out->name) - 1);
    if (length)
        memcpy(out->name, text, length);
    else
        memcpy(out->name, DEFAULT_NAME, sizeof(DEFAULT_NAME));
    return NULL;
}

struct error *fleet_address_parse(const char *text, struct fleet_address *out)
{
    const struct scheme *scheme = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
        if (strncasecmp(text, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            scheme = &schemes[i];
    if (!scheme)
        return malformed("is of a kind that Perch does not know");
    if (strpbrk(text, "@?")) {
        const char *service = scheme->service == SERVICE_CLICKHOUSE ? "CLICKHOUSE" : "PYROSCOPE";

        return error_with_hint(error_new("an address takes no credentials or parameters"),
                               "set %s_USER and %s_PASSWORD, which a process list does not show",
                               service, service);
    }

    const char *host = text + strlen(scheme->prefix), *rest = host + host_length(host);
    int length = (int)MIN(rest - host, MAX_HOST_LENGTH + 1);
    unsigned long port = scheme->port;
    if (*rest == ':') {
        size_t digits = strspn(++rest, DIGITS);

        port = digits ? strtoul(rest, NULL, 10) : 0;
        rest += digits;
    }
    if (!length || length > MAX_HOST_LENGTH || (*rest && *rest != '/'))
        return malformed("has no valid host and port");
    if (!port || port > UINT16_MAX)
        return malformed("has a port that is not from 1 to 65535");

    *out = (struct fleet_address){scheme->service};
    snprintf(out->server, sizeof(out->server), "%s%.*s:%lu", strchr(scheme->prefix, '+') + 1,
             length, host, port);
    return parse_name(rest + (*rest == '/'), out);
}
