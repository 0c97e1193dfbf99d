// Loops that make the vectoriser use much of SVE and SVE2.
#include <math.h>
#include <stdint.h>

#define LOOP(name, To, From, body) \
  void name(To *restrict y, From *restrict x, int32_t *restrict at, long n) { \
    for (long i = 0; i < n; i++) { body; } \
  }
#define ANY(T) \
  LOOP(axpy_##T, T, T, y[i] += 3 * x[i]) \
  LOOP(divide_##T, T, T, y[i] /= x[i]) \
  LOOP(guard_##T, T, T, if (x[i] > 5) y[i] = -x[i]) \
  LOOP(gather_##T, T, T, y[i] = x[at[i]]) \
  LOOP(scatter_##T, T, T, y[at[i]] = x[i] + 1) \
  LOOP(sum_##T, T, T, *y += x[i] * x[i]) \
  LOOP(largest_##T, T, T, *y = x[i] > *y ? x[i] : *y) \
  LOOP(reverse_##T, T, T, y[i] = x[n - i] + i) \
  LOOP(pixels_##T, T, T, y[2 * i] = x[3 * i] + x[3 * i + 2]; y[2 * i + 1] = x[3 * i + 1]) \
  LOOP(widen_##T, double, T, y[i] = sqrt(x[i])) \
  LOOP(narrow_##T, T, float, y[i] = x[i] * 0.5f)
#define INTEGER(T) \
  ANY(T) \
  LOOP(bits_##T, T, T, y[i] = (x[i] >> 3 & 0x3c) ^ y[i] << 2) \
  LOOP(average_##T, T, T, y[i] = (x[i] + y[i] + 1) >> 1) \
  LOOP(dot_##T, int32_t, T, *y += x[i] * x[i + 1])

ANY(float) ANY(double) ANY(_Float16)
INTEGER(int8_t) INTEGER(uint8_t) INTEGER(int16_t) INTEGER(uint16_t)
INTEGER(int32_t) INTEGER(uint32_t) INTEGER(int64_t) INTEGER(uint64_t)
