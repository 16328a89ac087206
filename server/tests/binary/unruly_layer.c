// A Vulkan layer that misbehaves whenever work is submitted. It always prints on standard output. If it can delete a file
// `lose` from the current folder it loses the device, and if it can delete `crash` it aborts.
//
// It reports each pipeline and each float atomic, and calls a second adapter Twin. The variable QUIRKS makes it play
// another driver:
//
//   gpu, moltenvk, vulkan-1.2      what it claims to be
//   no-f64, no-shared-atomics64    what it claims to lack
//   no-shader-timer                it claims that kernels can read no clock
//   slow-clock, fast-clock         a tick of its timestamps is a second, or next to nothing
//   floor-is-ceil                  it compiles the one instruction as the other
//   opens-once                     it opens only if it can delete a file `once`
//
// The few types that it needs are spelt out, so that it compiles without Vulkan's headers.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LOADER_INSTANCE_INFO = 47, LOADER_DEVICE_INFO = 48, FEATURES_1_2 = 51, PROPERTIES_1_2 = 52 };
enum { SHADER_CLOCK_FEATURES = 1000181000 };
enum { ERROR_INITIALIZATION_FAILED = -3, ERROR_DEVICE_LOST = -4, DISCRETE_GPU = 2, MOLTENVK = 14 };
enum { OP_EXT_INST = 12, OP_ATOMIC_F_ADD = 6035, FLOOR = 8, CEIL = 9 };
// Positions in a `Record`'s fields.
enum { API_VERSION = 0, DEVICE_TYPE = 4, DEVICE_NAME = 5, TIMESTAMP_PERIOD = 180, DRIVER_ID = 0 };
enum { FLOAT64 = 39, SHARED_INT64_ATOMICS = 6 };

typedef void *(*Lookup)(void *owner, const char *name);
typedef struct Link { struct Link *next; Lookup of_instance, of_device; } Link;
typedef struct Info { int type; struct Info *next; int purpose; Link *link; } Info;

typedef struct Record { int type; struct Record *next; unsigned fields[]; } Record;
typedef struct { int type; void *next; unsigned flags; size_t bytes; unsigned *words; } Module;

static Link below_instance, below_device;
static int (*submit_below)(void *, unsigned, const void *, void *);
static int (*create_module_below)(void *, Module *, void *, void *);
static void (*first_properties_below)(void *, unsigned *);
static void (*properties_below)(void *, Record *), (*features_below)(void *, Record *);

static int has(const char *quirk) { return getenv("QUIRKS") && strstr(getenv("QUIRKS"), quirk); }

static Link take_link(Info *info, int type) {
  while (info->type != type || info->purpose != 0) info = info->next;
  Link link = *info->link;
  info->link = link.next;
  return link;
}

static int create_instance(Info *info, void *allocator, void **instance) {
  below_instance = take_link(info->next, LOADER_INSTANCE_INFO);
  int (*create)(Info *, void *, void **) = below_instance.of_instance(NULL, "vkCreateInstance");
  return create(info, allocator, instance);
}

static int create_device(void *adapter, Info *info, void *allocator, void **device) {
  if (has("opens-once") && remove("once") != 0) return ERROR_INITIALIZATION_FAILED;
  below_device = take_link(info->next, LOADER_DEVICE_INFO);
  int (*create)(void *, Info *, void *, void **) = below_device.of_instance(NULL, "vkCreateDevice");
  return create(adapter, info, allocator, device);
}

static int submit(void *queue, unsigned count, const void *batches, void *fence) {
  static const char chatter[] = "a word from the driver, and a zero byte: ";
  fwrite(chatter, 1, sizeof chatter, stdout);
  fflush(stdout);
  if (remove("crash") == 0) abort();
  return remove("lose") == 0 ? ERROR_DEVICE_LOST : submit_below(queue, count, batches, fence);
}

static void get_properties(void *adapter, Record *properties) {
  static void *first;
  properties_below(adapter, properties);
  if (!first) first = adapter;
  if (adapter != first) strcpy((char *)&properties->fields[DEVICE_NAME], "Twin");
  if (has("gpu")) properties->fields[DEVICE_TYPE] = DISCRETE_GPU;
  if (has("-clock")) *(float *)&properties->fields[TIMESTAMP_PERIOD] = has("slow-clock") ? 1e9 : 1e-9;
  for (Record *more = properties->next; more; more = more->next)
    if (more->type == PROPERTIES_1_2 && has("moltenvk")) more->fields[DRIVER_ID] = MOLTENVK;
}

static void get_first_properties(void *adapter, unsigned *fields) {
  first_properties_below(adapter, fields);
  if (has("vulkan-1.2")) fields[API_VERSION] = 1 << 22 | 2 << 12;
}

static void get_features(void *adapter, Record *features) {
  features_below(adapter, features);
  if (has("no-f64")) features->fields[FLOAT64] = 0;
  for (Record *more = features->next; more; more = more->next) {
    if (more->type == FEATURES_1_2 && has("no-shared-atomics64")) more->fields[SHARED_INT64_ATOMICS] = 0;
    if (more->type == SHADER_CLOCK_FEATURES && has("no-shader-timer")) more->fields[0] = more->fields[1] = 0;
  }
}

static int create_module(void *device, Module *module, void *allocator, void *handle) {
  fputs("a pipeline\n", stderr);
  for (unsigned *inst = module->words + 5; inst < module->words + module->bytes / 4; inst += *inst >> 16) {
    unsigned opcode = *inst & 0xffff;
    if (opcode == OP_ATOMIC_F_ADD) fputs("a float atomic\n", stderr);
    if (opcode == OP_EXT_INST && inst[4] == FLOOR && has("floor-is-ceil")) inst[4] = CEIL;
  }
  return create_module_below(device, module, allocator, handle);
}

static void *look_up_in_device(void *device, const char *name) {
  if (strcmp(name, "vkGetDeviceProcAddr") == 0) return look_up_in_device;
  void *below = below_device.of_device(device, name);
  if (strcmp(name, "vkCreateShaderModule") == 0) return create_module_below = below, create_module;
  if (strcmp(name, "vkQueueSubmit") == 0) return submit_below = below, submit;
  return below;
}

static void *look_up_in_instance(void *instance, const char *name) {
  if (strcmp(name, "vkGetInstanceProcAddr") == 0) return look_up_in_instance;
  if (strcmp(name, "vkCreateInstance") == 0) return create_instance;
  if (strcmp(name, "vkCreateDevice") == 0) return create_device;
  void *below = below_instance.of_instance ? below_instance.of_instance(instance, name) : NULL;
  if (strcmp(name, "vkGetPhysicalDeviceProperties") == 0) return first_properties_below = below, get_first_properties;
  if (strcmp(name, "vkGetPhysicalDeviceProperties2") == 0) return properties_below = below, get_properties;
  if (strcmp(name, "vkGetPhysicalDeviceFeatures2") == 0) return features_below = below, get_features;
  return below;
}

void *vkGetInstanceProcAddr(void *instance, const char *name) { return look_up_in_instance(instance, name); }
void *vkGetDeviceProcAddr(void *device, const char *name) { return look_up_in_device(device, name); }
