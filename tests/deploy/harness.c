/* Runs the model m1 on the raw input of stdin, and writes each raw output and then the bytes of stack used.
   It steps and runs by turns, and moves the state between calls. With BARE it needs no C library. */
#include "m1.h"

#if defined BOARD
/* A Cortex-M with no system, which reaches the files "given" and "found" by semihosting. */
static long ask_host(long request, long a, long b, long c) {
    long block[] = {a, b, c};
    register long r0 __asm__("r0") = request, *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}
static long files[2];
#define write(file, place, size) (size - ask_host(5, files[file], (long)(place), size))
#define read(file, place, size) (size - ask_host(6, files[file], (long)(place), size))
int main(void);
void _start(void) {
    *(volatile uint32_t *)0xe000ed88 = 15 << 20; /* Switches the FPU on. */
    files[0] = ask_host(1, (long)"given", 1, 5), files[1] = ask_host(1, (long)"found", 5, 5);
    ask_host(0x20, 0x20026, main(), 0);
}
__attribute__((section(".vectors"))) void (*const vectors[])(void) = {(void (*)(void))0x20100000, _start};
#elif defined BARE
#if defined __arm__
enum { READ = 3, WRITE = 4, EXIT = 1 };
#define REGISTERS(X) X(n, "r7") X(a, "r0") X(b, "r1") X(c, "r2")
#define TRAP "svc 0"
#elif defined __aarch64__
enum { READ = 63, WRITE = 64, EXIT = 93 };
#define REGISTERS(X) X(n, "x8") X(a, "x0") X(b, "x1") X(c, "x2")
#define TRAP "svc 0"
#else
enum { READ = 63, WRITE = 64, EXIT = 93 };
#define REGISTERS(X) X(n, "a7") X(a, "a0") X(b, "a1") X(c, "a2")
#define TRAP "ecall"
#endif
static long system_call(long n, long a, long b, long c) {
#define BIND(name, place) register long in_##name __asm__(place) = name;
    REGISTERS(BIND)
    __asm__ volatile(TRAP : "+r"(in_a) : "r"(in_n), "r"(in_b), "r"(in_c) : "memory");
    return in_a;
}
#define read(file, place, size) system_call(READ, file, (long)(place), size)
#define write(file, place, size) system_call(WRITE, file, (long)(place), size)
int main(void);
void _start(void) { system_call(EXIT, main(), 0, 0); }
#else
#include <stdlib.h>
#include <unistd.h>
#endif

#ifdef ON_HEAP
#define DECLARE(type, name, count) type *name = malloc(sizeof(type) * (count));
enum { PAINTED = 0 };
#else
#define DECLARE(type, name, count) static type name[count];
enum { PAINTED = 1 << 15 };
#endif

#if defined __x86_64__
#define STACK_POINTER "mov %%rsp, %0"
#elif defined __riscv
#define STACK_POINTER "mv %0, sp"
#else
#define STACK_POINTER "mov %0, sp"
#endif

static int transfer(int file, void *place, long size) {
    for (long done = 0, more; done < size; done += more) {
        char *at = (char *)place + done;
        if ((more = file ? write(file, at, size - done) : read(file, at, size - done)) <= 0) return 0;
    }
    return 1;
}

int main(void) {
#define ARRAY(name, NAME) DECLARE(m1_##name##_t, name, M1_STEPS * M1_##NAME##_SIZE)
#define ROW(name, NAME) , name + done * M1_##NAME##_SIZE
    ARRAYS(ARRAY)
    DECLARE(m1_state, one, 1)
    DECLARE(m1_state, other, 1)
    m1_state *state = one;
    volatile unsigned char *top;
    uint32_t used = 0;
#ifdef M1_INPUT_SIZE
    if (!transfer(0, input, sizeof *input * M1_STEPS * M1_INPUT_SIZE)) return 50;
#endif
    __asm__ volatile(STACK_POINTER : "=r"(top));
    for (int depth = 1; depth <= PAINTED; depth++) top[-depth] = 0xa5;

    int32_t status = m1_init(state, sizeof *state, SEED, SAMPLE);
    for (int done = 0, count = 1; done < M1_STEPS && !status; done += count, count = count * 7 % 160) {
        if (count > M1_STEPS - done) count = M1_STEPS - done;
        status = count == 1 ? m1_step(state ARRAYS(ROW)) : m1_run(state ARRAYS(ROW), count);
        volatile uint64_t *left = state->opaque;
        state = state == one ? other : one;
        for (int word = 0; word < M1_STATE_BYTES / 8; word++) state->opaque[word] = left[word], left[word] = -1;
    }
    if (status) return status;

    for (int depth = 1; depth <= PAINTED; depth++)
        if (top[-depth] != 0xa5) used = depth;
#define SEND(name, NAME) \
    if (#name[0] != 'i' && !transfer(1, name, sizeof *name * M1_STEPS * M1_##NAME##_SIZE)) return 51;
    ARRAYS(SEND)
    return transfer(1, &used, sizeof used) ? 0 : 51;
}
