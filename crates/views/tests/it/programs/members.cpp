// Fields behind base classes, wrappers, unions and indexes, and two that cannot be told.
#include <atomic>
#include <cstddef>
#include <memory>

#define KERNEL extern "C" __attribute__((noipa))

struct Empty {};
struct Base : Empty {
    long id;
};
struct Item : Base {
    std::atomic<long> uses;
    union {
        long whole;
        double real;
    };
    std::unique_ptr<Base> owner;
    long slots[4];
    unsigned low : 8, high : 8;
};
struct Link {
    Link *next;
};
struct Outer {
    long before;
    Link link;
};

struct Table {
    long size, slots[4];
} first;

KERNEL long base(Item *item) { return item->id; }
KERNEL long wrapper(Item &item) { return item.uses.load(std::memory_order_relaxed); }
KERNEL long either(Item *item) { return item->whole; }
KERNEL long owned(Item *item) { return item->owner->id; }
KERNEL long indexed(Item *item, long i) { return item->slots[i]; }
KERNEL long bits(Item *item) { return item->high; }
KERNEL long global() { return first.slots[2]; }
KERNEL long around(Link *link) { return ((Outer *)((char *)link - offsetof(Outer, link)))->before; }
KERNEL long reflected(Outer *outer, long offset) { return *(long *)((char *)outer + offset); }

extern "C" void _start() {}
