/* Two threads count for a while. With "shared" each has its own field of one object; with "own"
 * each has both fields of its own object; with "turns" it is shared, but one waits for the other.
 */
#include <pthread.h>
#include <string.h>

#define ROUNDS 20000000

struct queue {
    long produced;
    long consumed;
    char name[128];
};

static struct queue queues[2];

static void *produce(void *argument)
{
    struct queue *queue = argument;

    for (int i = 0; i < ROUNDS; i++)
        __atomic_fetch_add(&queue->produced, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

static void *consume(void *argument)
{
    struct queue *queue = argument;

    for (int i = 0; i < ROUNDS; i++)
        __atomic_fetch_add(&queue->consumed, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

static void *do_both(void *argument)
{
    struct queue *queue = argument;

    for (int i = 0; i < ROUNDS / 2; i++) {
        __atomic_fetch_add(&queue->produced, 1, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(&queue->consumed, 1, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "shared";
    int own = strcmp(mode, "own") == 0, turns = strcmp(mode, "turns") == 0;
    pthread_t first, second;

    pthread_create(&first, NULL, own ? do_both : produce, &queues[0]);
    if (turns)
        pthread_join(first, NULL);
    pthread_create(&second, NULL, own ? do_both : consume, &queues[own]);
    pthread_join(second, NULL);
    if (!turns)
        pthread_join(first, NULL);
    return 0;
}
