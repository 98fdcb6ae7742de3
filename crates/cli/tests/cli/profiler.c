// A profiler as NVTX 3 sees one. It prints each range.
#include <stddef.h>
#include <stdio.h>

struct Callbacks {
  size_t size;
  int (*functions_of)(int group, void**** table, unsigned* length);
};

static int push(const char* name) { return fprintf(stderr, "push %s\n", name); }
static int pop(void) { return fprintf(stderr, "pop\n"); }

int InitializeInjectionNvtx2(const void* (*export_table)(unsigned id)) {
  const struct Callbacks* callbacks = export_table(1);
  void*** core;
  unsigned length;
  if (callbacks->size < sizeof *callbacks || !callbacks->functions_of(1, &core, &length) || length < 12) return 0;
  *core[9] = push;
  *core[11] = pop;
  return 1;
}
