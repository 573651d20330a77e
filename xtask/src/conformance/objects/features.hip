// What the OpenCL kernels do not make clang print: COMDAT groups, indirect calls, recursion,
// pointers in data, and descriptors whose settings are expressions.
#define DEVICE __attribute__((device))

DEVICE int counter;
static DEVICE int history[16];
DEVICE int *latest = &counter;

template <class T> DEVICE __attribute__((noinline)) T square(T x) { return x * x; }
DEVICE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

template <class T> __attribute__((global)) void apply(T *values, int (*function)(int)) {
  values[0] = square(values[1]) + function(history[*latest & 15]++) + fibonacci(counter);
}
template __attribute__((global)) void apply(int *, int (*)(int));
template __attribute__((global)) void apply(double *, int (*)(int));
