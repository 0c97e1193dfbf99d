/* What a program needs when it has no C library, for 64- and 32-bit code. */

#define FUNCTION __attribute__((noipa))

/* Stepping begins after this. */
#define START_TRACE() __asm__ volatile("int3")
/* What runs from the first of these to the last can be repeated. */
#define MARK_CYCLE() __asm__ volatile(".byte 0x0f, 0x1f, 0x80, 'P', 'T', 'P', 'T'")

#ifdef __x86_64__
enum { SYS_YIELD = 24, SYS_EXIT = 231 };
static inline void system_call(long number) { __asm__ volatile("syscall" : "+a"(number) : "D"(0) : "rcx", "r11", "memory"); }
#define ENTER_MAIN "mov (%rsp), %edi; call main"
#else
enum { SYS_YIELD = 158, SYS_EXIT = 252 };
static inline void system_call(long number) { __asm__ volatile("int $0x80" : "+a"(number) : "b"(0) : "memory"); }
#define ENTER_MAIN "call main"
#endif

__asm__(".text; .globl _start; .type _start, @function; _start: " ENTER_MAIN "; call leave; .size _start, . - _start");

FUNCTION void leave(void) { system_call(SYS_EXIT); }

static unsigned seed = 1;

static inline unsigned next_random(void) {
    seed = seed * 1664525 + 1013904223;
    return seed >> 8;
}
