#include "web/http.h"

#include "base/affix.h"

#define TOKEN_PARAMETER "token"

const char *http_header(const struct http *http, struct MHD_Connection *connection,
                        const char *name)
{
    return http->MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

const char *http_token_parameter(const struct http *http, struct MHD_Connection *connection)
{
    return http->MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, TOKEN_PARAMETER);
}

struct reader {
    struct request *request;
    bool has_nul;
};

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size)
{
    struct reader *reader = context;

    (void)kind;
    value = value ?: "";
    reader->has_nul |= strlen(name) != name_size || strlen(value) != value_size;
    if ((*name || *value) && strcmp(name, TOKEN_PARAMETER) != 0)
        request_add(reader->request, name, value);
    return MHD_YES;
}

struct error *http_read_parameters(const struct http *http, struct MHD_Connection *connection,
                                   struct request *request)
{
    struct reader reader = {request};

    http->MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, read_parameter, &reader);
    return reader.has_nul ? error_new("a parameter has a NUL in it") : NULL;
}

/* Takes `response`, which may be NULL. */
static bool send_response(const struct http *http, struct MHD_Connection *connection,
                          const struct reply *reply, struct MHD_Response *response)
{
    bool is_page = starts_with(reply->media_type, "text/html") && !*reply->file_name;
    AUTO_FREE char *attachment = xasprintf("attachment; filename=\"%s\"", reply->file_name);
    const char *const headers[][2] = {
        {"Content-Type", reply->media_type},
        {"Content-Disposition", *reply->file_name ? attachment : NULL},
        {"WWW-Authenticate", reply->status == STATUS_UNAUTHORIZED ? "Bearer" : NULL},
        {"Allow", reply->status == STATUS_BAD_METHOD ? "GET, HEAD" : NULL},
        {"Retry-After", reply->status == STATUS_BUSY ? "1" : NULL},
        /* The page has the rest of its policy inside it. */
        {"Content-Security-Policy", is_page ? "frame-ancestors 'none'" : "default-src 'none'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"}, /* the page's address has the token */
        {"Cache-Control", "no-store"},
        {"Connection", "close"},
    };

    if (!response)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
        if (headers[i][1])
            http->MHD_add_response_header(response, headers[i][0], headers[i][1]);

    bool is_queued = http->MHD_queue_response(connection, reply->status, response) == MHD_YES;
    http->MHD_destroy_response(response);
    return is_queued;
}

bool http_send_bytes(const struct http *http, struct MHD_Connection *connection,
                     const struct reply *reply, struct bytes body)
{
    return send_response(
        http, connection, reply,
        http->MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY));
}

bool http_send_file(const struct http *http, struct MHD_Connection *connection,
                    const struct reply *reply, int fd, uint64_t size)
{
    struct MHD_Response *response = http->MHD_create_response_from_fd64(size, fd);

    if (!response)
        close(fd);
    return send_response(http, connection, reply, response);
}
