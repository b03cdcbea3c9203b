#include "snapshot/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/affix.h"
#include "base/parse.h"

#define LOOPBACK "127.0.0.1"
#define BACKLOG 64

DEFINE_AUTO(addrinfo, freeaddrinfo);

static char *join(const char *host, unsigned port)
{
    return xasprintf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static struct error *parse_path(const char *path, struct endpoint *out)
{
    if (!*path || strlen(path) >= sizeof(((struct sockaddr_un *)NULL)->sun_path))
        return error_with_hint(error_new("a socket's path has 1 to 107 bytes"),
                               "give one such as /run/perch.sock, or HOST:PORT");
    *out = (struct endpoint){xstrdup(path), xstrdup(path)};
    return NULL;
}

struct error *endpoint_parse(const char *text, struct endpoint *out)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;

    if (starts_with(text, "unix:"))
        return parse_path(text + 5, out);
    if (!strstr(text, "://") &&
        (!*text || strchr(text, '/') || (!colon && text[strspn(text, "0123456789")])))
        return parse_path(text, out);

    size_t length = colon ? (size_t)(colon - text) : 0;
    bool has_brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';
    AUTO_FREE char *host = !length        ? xstrdup(LOOPBACK)
                           : has_brackets ? xstrndup(text + 1, length - 2)
                                          : xstrndup(text, length);
    if (!succeeded(parse_number(colon ? colon + 1 : text, 0, UINT16_MAX, &port)) ||
        strpbrk(host, has_brackets ? "[]/ " : "[]/ :"))
        return error_with_hint(error_new("'%s' is not an address", text),
                               "give HOST:PORT, [::1]:PORT, a port, or the path of a socket");
    *out = (struct endpoint){join(host, port), .port = port};
    out->host = TAKE(host);
    return NULL;
}

void endpoint_free(struct endpoint *endpoint)
{
    free(endpoint->text);
    free(endpoint->path);
    free(endpoint->host);
    *endpoint = (struct endpoint){0};
}

static struct error *resolve(const struct endpoint *endpoint, struct addrinfo **out)
{
    AUTO_FREE char *port = xasprintf("%u", endpoint->port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int code = getaddrinfo(endpoint->host, port, &hints, out);

    if (code)
        return error_with_hint(error_new("cannot find %s: %s", endpoint->host, gai_strerror(code)),
                               "check its spelling, or give its address");
    return NULL;
}

static struct sockaddr_un unix_address(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    return address;
}

static int connect_to(const void *address, socklen_t size, int64_t timeout_ns)
{
    struct timeval timeout = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND / NS_PER_US};
    AUTO_CLOSE int fd =
        socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        connect(fd, address, size) < 0) {
        errno = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
        return -1;
    }
    return TAKE_FD(fd);
}

struct error *endpoint_connect(const struct endpoint *endpoint, int64_t timeout_ns, int *out_fd)
{
    AUTO(addrinfo) struct addrinfo *found = NULL;

    *out_fd = -1;
    if (endpoint->path) {
        struct sockaddr_un address = unix_address(endpoint->path);

        *out_fd = connect_to(&address, sizeof(address), timeout_ns);
    } else {
        TRY(resolve(endpoint, &found));
        for (struct addrinfo *next = found; next && *out_fd < 0; next = next->ai_next)
            *out_fd = connect_to(next->ai_addr, next->ai_addrlen, timeout_ns);
    }
    if (*out_fd < 0)
        return error_with_hint(error_from_errno("cannot connect to %s", endpoint->text),
                               "check that 'perch collect --listen' is running there");
    return NULL;
}

static int listen_at(const void *address, socklen_t size)
{
    AUTO_CLOSE int fd = socket(((const struct sockaddr *)address)->sa_family,
                               SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int yes = 1;

    /* A Unix socket's file takes its mode from the socket. Connections inherit the keep-alive. */
    if (fd < 0 || fchmod(fd, 0600) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof(yes)) < 0 ||
        bind(fd, address, size) < 0 || listen(fd, BACKLOG) < 0)
        return -1;
    return TAKE_FD(fd);
}

static int listen_at_path(const char *path)
{
    struct sockaddr_un address = unix_address(path);
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode)) {
        AUTO_CLOSE int probe = connect_to(&address, sizeof(address), NS_PER_SECOND);

        if (probe < 0 && errno == ECONNREFUSED)
            unlink(path);
    }
    return listen_at(&address, sizeof(address));
}

/* The port is 0 for a Unix socket. */
static unsigned describe(const struct sockaddr_storage *address, socklen_t size,
                         char host[NI_MAXHOST])
{
    char port[NI_MAXSERV];

    if (address->ss_family == AF_UNIX ||
        getnameinfo((const struct sockaddr *)address, size, host, NI_MAXHOST, port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return 0;
    return strtoul(port, NULL, 10);
}

struct error *endpoint_listen(struct endpoint *endpoint, int *out_fd)
{
    AUTO(addrinfo) struct addrinfo *found = NULL;
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST];

    if (!endpoint->path)
        TRY(resolve(endpoint, &found));
    *out_fd = endpoint->path ? listen_at_path(endpoint->path)
                             : listen_at(found->ai_addr, found->ai_addrlen);
    if (*out_fd < 0)
        return error_with_hint(error_from_errno("cannot listen on %s", endpoint->text),
                               "choose another address");
    if (found && getsockname(*out_fd, (struct sockaddr *)&address, &size) == 0) {
        endpoint->port = describe(&address, size, host);
        free(endpoint->text);
        endpoint->text = join(endpoint->host, endpoint->port);
    }
    return NULL;
}

char *socket_peer_name(int fd)
{
    struct sockaddr_storage address = {0};
    struct ucred peer = {0};
    socklen_t size = sizeof(address), peer_size = sizeof(peer);
    char host[NI_MAXHOST];

    getpeername(fd, (struct sockaddr *)&address, &size);

    unsigned port = describe(&address, size, host);
    if (port)
        return join(host, port);
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size);
    return peer.pid ? xasprintf("process %d", peer.pid) : xstrdup("a sender");
}
