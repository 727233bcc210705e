// plugin_loader FIRST SECOND: each plugin works, and is gone once closed, whatever the other does.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>

static bool works(void* plugin) {
  bool (*part)(void) = NULL;
  if (plugin != NULL) *(void**)&part = dlsym(plugin, "on_sse2");
  return part != NULL && part();
}

static bool is_loaded(const char* path) { return dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL; }

// Null if all is well.
static const char* fault_of(const char* first_path, const char* second_path) {
  void* first = dlopen(first_path, RTLD_NOW);
  void* second = dlopen(second_path, RTLD_NOW);
  if (!works(first) || !works(second)) return "a plugin does not load, or gives a wrong result";
  dlclose(first);
  if (is_loaded(first_path)) return "the first plugin stays loaded";
  if (!works(second)) return "the second plugin needs the first";
  dlclose(second);
  return is_loaded(second_path) ? "the second plugin stays loaded" : NULL;
}

int main(int count, char** arguments) {
  const char* fault = count == 3 ? fault_of(arguments[1], arguments[2]) : "name two plugins";
  if (fault != NULL) puts(fault);
  return fault != NULL;
}
