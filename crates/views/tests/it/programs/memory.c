// Ways to use memory badly, each followed by its fixed twin. It needs no C library, so that QEMU's log is short.
#define KERNEL __attribute__((noipa))

enum { NODES = 2048, PART = 64, ROWS = 96, WORKERS = 4 };

struct SYMBOLMARK_node {
    long value;
    char name[48];
    struct SYMBOLMARK_node *next;
};
typedef struct SYMBOLMARK_node node_t;

KERNEL long list_sum(const node_t *node) {
    long sum = 0;
    for (; node; node = node->next)
        sum += node->value;
    return sum;
}

KERNEL long array_sum(const long *values, long n) {
    long sum = 0;
    for (long i = 0; i < n; i++)
        sum += values[i];
    return sum;
}

KERNEL long lookup_sum(const node_t *table, const long *keys, long n) {
    long sum = 0;
    for (long i = 0; i < n; i++)
        sum += table[keys[i]].value;
    return sum;
}

struct pair {
    int key, weight;
    long count;
};

KERNEL long joined_sum(const struct pair *pairs, long n) {
    long sum = 0;
    for (long i = 0; i < n; i++)
        sum += pairs[i].count;
    return sum;
}

KERNEL long column_sum(const long (*matrix)[512], long rows) {
    long sum = 0;
    for (long row = 0; row < rows; row++)
        sum += matrix[row][3];
    return sum;
}

KERNEL long row_sum(const long (*matrix)[512], long columns) {
    long sum = 0;
    for (long column = 0; column < columns; column++)
        sum += matrix[3][column];
    return sum;
}

// The producer writes one end and the consumer the other. Both read the capacity.
struct queue {
    volatile long head, tail;
    volatile int SYMBOLMARK_capacity;
    char label[8];
    long spare;
};

KERNEL void packed_queue(struct queue *queue, long is_producer) {
    if (is_producer)
        for (int i = 0; i < queue->SYMBOLMARK_capacity; i++)
            queue->head++;
    else
        for (int i = 0; i < queue->SYMBOLMARK_capacity; i++)
            queue->tail++;
}

struct spaced {
    volatile long head __attribute__((aligned(64)));
    volatile long tail __attribute__((aligned(64)));
    volatile int capacity __attribute__((aligned(64)));
};

KERNEL void spaced_queue(struct spaced *queue, long is_producer) {
    if (is_producer)
        for (int i = 0; i < queue->capacity; i++)
            queue->head++;
    else
        for (int i = 0; i < queue->capacity; i++)
            queue->tail++;
}

struct {
    volatile long hits, misses;
} totals[WORKERS] __attribute__((aligned(64)));

KERNEL void shared_totals(long worker) {
    for (int i = 0; i < 200; i++)
        totals[worker].misses++;
}

struct {
    volatile long hits, misses;
} __attribute__((aligned(64))) own[WORKERS];

KERNEL void own_totals(long worker) {
    for (int i = 0; i < 200; i++)
        own[worker].misses++;
}

// Each step depends on a load, but only to move on through the same bytes.
KERNEL long skip_items(const unsigned char *at, const unsigned char *end) {
    long items = 0;
    for (; at < end; at += *at + 1)
        items++;
    return items;
}

struct tree {
    struct tree *left, *right;
    struct pair *entry;
};

KERNEL long search(const struct tree *at, long key) {
    long found = 0;
    while (at) {
        found += at->entry->count;
        at = key < found ? at->left : at->right;
    }
    return found;
}

#define PAGE_ALIGNED __attribute__((aligned(4096)))
node_t nodes[NODES] PAGE_ALIGNED;
long order[NODES] PAGE_ALIGNED, matrix[ROWS][512] PAGE_ALIGNED;
struct pair pairs[PART] PAGE_ALIGNED;

void _start(void) {
    // Like the heap, the stack has no symbols.
    char arena[512] __attribute__((aligned(64)));
    unsigned long state = 1;
    for (long i = 0; i < NODES; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        long other = (state >> 45) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (long i = 0; i + 1 < NODES; i++)
        nodes[order[i]].next = &nodes[order[i + 1]];
    list_sum(&nodes[order[0]]);
    array_sum(order, 512);
    lookup_sum(nodes, order, NODES);
    joined_sum(pairs, PART);
    column_sum(matrix, ROWS);
    row_sum(matrix, ROWS);
    ((struct queue *)arena)->SYMBOLMARK_capacity = ((struct spaced *)(arena + 64))->capacity = 200;
    for (long worker = 0; worker < WORKERS; worker++) {
        shared_totals(worker);
        own_totals(worker);
        if (worker < 2) {
            packed_queue((struct queue *)arena, worker);
            spaced_queue((struct spaced *)(arena + 64), worker);
        }
    }
#ifdef __aarch64__
    __asm__ volatile("mov x0, #0; mov x8, #93; svc #0"); // exit(0)
#endif
}
