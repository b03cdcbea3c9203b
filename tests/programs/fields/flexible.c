/* A flexible array member, whose elements are as large as the header. */
#include "fields.h"

struct message {
    long length;
    long words[];
};

KEPT static long checksum(const struct message *message)
{
    long length = message->length; /* = message.length */
    long sum = 0;

    for (long i = 0; i < length; i++)
        sum = sum * 31 + message->words[i]; /* = message.words[] */
    return sum;
}

PROGRAM
{
    OBJECTS(struct message, message, COUNT + 1);

    message->length = COUNT; /* = message.length */
    return checksum(message);
}
