// A Vulkan layer that misbehaves whenever work is submitted. It always prints on standard output. If it can delete a file
// `lose` from the current folder it loses the device, and if it can delete `crash` it aborts.
//
// The few types that it needs are spelt out, so that it compiles without Vulkan's headers.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LOADER_INSTANCE_INFO = 47, LOADER_DEVICE_INFO = 48, ERROR_DEVICE_LOST = -4 };

typedef void *(*Lookup)(void *owner, const char *name);
typedef struct Link { struct Link *next; Lookup of_instance, of_device; } Link;
typedef struct Info { int type; struct Info *next; int purpose; Link *link; } Info;

static Link below_instance, below_device;
static int (*submit_below)(void *, unsigned, const void *, void *);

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

static void *look_up_in_device(void *device, const char *name) {
  if (strcmp(name, "vkGetDeviceProcAddr") == 0) return look_up_in_device;
  if (strcmp(name, "vkQueueSubmit") != 0) return below_device.of_device(device, name);
  submit_below = below_device.of_device(device, name);
  return submit;
}

static void *look_up_in_instance(void *instance, const char *name) {
  if (strcmp(name, "vkGetInstanceProcAddr") == 0) return look_up_in_instance;
  if (strcmp(name, "vkCreateInstance") == 0) return create_instance;
  if (strcmp(name, "vkCreateDevice") == 0) return create_device;
  return below_instance.of_instance ? below_instance.of_instance(instance, name) : NULL;
}

void *vkGetInstanceProcAddr(void *instance, const char *name) { return look_up_in_instance(instance, name); }
void *vkGetDeviceProcAddr(void *device, const char *name) { return look_up_in_device(device, name); }
