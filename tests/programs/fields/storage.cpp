/* An object that lives in an array of bytes, as in the standard library's containers. */
#include "fields.h"

struct Entry {
    long key;
    long hits;
};

struct Node {
    Node *after;
    alignas(Entry) char bytes[sizeof(Entry)];
};

KEPT static long hit(Node *node)
{
    Entry *entry = reinterpret_cast<Entry *>(node->bytes);

    hidden(entry->key);   /* = Entry.key */
    return ++entry->hits; /* = Entry.hits */
}

PROGRAM
{
    OBJECTS(Node, node, 1);

    return hit(node);
}
