#include <cstdio>
#include <cstdlib>

long totals[16];

namespace shapes {
template <class T> struct Box {
  T side;
  __attribute__((always_inline)) T area() const {
    return side * side; // line: area
  }
};

__attribute__((noipa)) long measure(Box<long> box) {
  return box.area(); // line: measure
}
} // namespace shapes

extern "C" {
__attribute__((noipa)) int __plain(int x) { return x + 1; }
int plain(int) __attribute__((alias("__plain")));
int plain_but_weak(int) __attribute__((weak, alias("__plain")));
}

asm(".text\n.globl sizeless\nsizeless: nop\nnop\nret\n");

int main(int argc, char **argv) {
  totals[argc] = shapes::measure({atol(argv[0])});
  return puts(argv[0]) + plain(argc);
}
