// What one core can do, in f32 values a second. Built by bounds.py, with BYTES as the width of a vector.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef float vector __attribute__((vector_size(BYTES)));
enum { LANES = BYTES / 4, CHAINS = 12, ROOM = 1 << 28, SMALL = 24 << 10, MIDDLE = 192 << 10 };

#define EACH(count) _Pragma("GCC unroll 16") for (int k = 0; k < (count); k++)
#define OPAQUE(value) __asm__ volatile("" : "+v"(value))  // Keeps it in a register, and computed.
#define FORGET_MEMORY() __asm__ volatile("" ::: "memory")

static vector *room;
static uint32_t places[4096];

#define ARITHMETIC(name, update)                \
    static long name(long passes) {             \
        vector sums[CHAINS], a = room[0], b = a; \
        EACH(CHAINS) sums[k] = room[k];         \
        OPAQUE(b);                              \
        for (long n = 0; n < passes; n++)       \
            EACH(CHAINS) {                      \
                update;                         \
                OPAQUE(sums[k]);                \
            }                                   \
        return passes * CHAINS * LANES;         \
    }

ARITHMETIC(add, sums[k] += a)
ARITHMETIC(fused, OPAQUE(a); sums[k] += a * b)
ARITHMETIC(unfused, OPAQUE(a); vector product = a * b; OPAQUE(product); sums[k] += product)

static long stream(long bytes) {
    vector sums[8] = {0};
    for (vector *at = room; at < room + bytes / BYTES; at += 8)
        EACH(8) sums[k] += at[k];
    EACH(8) OPAQUE(sums[k]);
    return bytes / 4;
}

static long in_place(long bytes) {
    vector a = room[0];
    for (vector *at = room; at < room + bytes / BYTES; at += 8)
        EACH(8) at[k] += a;
    return bytes / 4;
}

static long scatter(long count) {
    float *cells = (float *)room, weight = cells[0];
    for (uint32_t *at = places; at < places + count; at += 8)
        EACH(8) cells[at[k]] += weight;
    return count;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

// A bound is the best of several trials.
static void report(const char *name, long (*work)(long), long size, int repeats) {
    double best = 0;
    for (int trial = 0; trial < 15; trial++) {
        double started = now(), done = 0;
        for (int n = 0; n < repeats; n++) {
            done += work(size);
            FORGET_MEMORY();
        }
        double rate = done / (now() - started);
        best = rate > best ? rate : best;
    }
    printf("%s %g\n", name, best);
}

int main(void) {
    room = aligned_alloc(4096, ROOM);
    for (long n = 0; n < ROOM / BYTES; n++) {
        room[n] = (vector){0};
        FORGET_MEMORY();  // Or else the pages would be left unmade, and all read as one.
    }
    for (int n = 0; n < 4096; n++)
        places[n] = n * 1237 % 4096;
    report("add", add, 1000000, 1);
    report("fused", fused, 1000000, 1);
    report("unfused", unfused, 1000000, 1);
    report("l1", stream, SMALL, 5000);
    report("l2", stream, MIDDLE, 500);
    report("memory", stream, ROOM, 1);
    report("l1_in_place", in_place, SMALL, 5000);
    report("l2_in_place", in_place, MIDDLE, 500);
    report("scatter", scatter, 4096, 1000);
}
