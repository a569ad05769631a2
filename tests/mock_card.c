// A Vulkan driver that passes lavapipe off as an NVIDIA card, whose UUID is sixteen bytes of CARD.
// If LOST names that number, the card is lost at submission LOST_AT, and stays lost.
// If IDLE is set, it skips every dispatch. If REFUSES_PAST is, it holds no more than so many bytes.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DISCRETE_GPU = 2, OUT_OF_MEMORY = -2, DEVICE_LOST = -4, ID_PROPERTIES = 1000071004, NVIDIA = 0x10de };

// The starts of Vulkan's structures.
typedef struct { uint32_t api, driver, vendor, device, type; char name[256]; } Properties;
typedef struct Link { uint32_t type; struct Link *next; uint8_t body[]; } Link;
typedef struct { uint32_t type; void *next; uint64_t bytes; } Allocation;
typedef void *Lookup(void *, const char *);

static Lookup *real_device_lookup;
static void (*real_properties)(void *, Properties *), (*real_properties2)(void *, Link *);
static int (*real_submit)(void *, uint32_t, void *, void *);

static int (*real_allocate)(void *, Allocation *, void *, void **);
static void (*real_free)(void *, void *, void *);

// The allocations that are live, and their total.
static struct { void *memory; uint64_t bytes; } held[4096];
static uint64_t held_bytes;

static void *lavapipe(const char *name) { return dlsym(dlopen("libvulkan_lvp.so", RTLD_NOW), name); }

static void disguise(Properties *found) {
    found->vendor = NVIDIA;
    found->type = DISCRETE_GPU;
    sprintf(found->name, "mock card %d", CARD);
}

static void properties(void *device, Properties *found) {
    real_properties(device, found);
    disguise(found);
}

static void properties2(void *device, Link *found) {
    real_properties2(device, found);
    disguise((Properties *)found->body);
    for (Link *link = found; link; link = link->next)
        if (link->type == ID_PROPERTIES) memset(link->body, CARD, 16);
}

static int submit(void *queue, uint32_t count, void *work, void *fence) {
    static int submissions;
    const char *lost = getenv("LOST");
    if (lost && atoi(lost) == CARD && ++submissions >= atoi(getenv("LOST_AT"))) return DEVICE_LOST;
    return real_submit(queue, count, work, fence);
}

static void skip_dispatch(void) {}

static int allocate(void *device, Allocation *wanted, void *callbacks, void **memory) {
    if (held_bytes + wanted->bytes > strtoull(getenv("REFUSES_PAST"), NULL, 10)) return OUT_OF_MEMORY;
    int error = real_allocate(device, wanted, callbacks, memory);
    if (error) return error;

    int place = 0;
    while (held[place].memory) place++;
    held[place].memory = *memory;
    held[place].bytes = wanted->bytes;
    held_bytes += wanted->bytes;
    return 0;
}

static void free_memory(void *device, void *memory, void *callbacks) {
    for (size_t place = 0; memory && place < sizeof held / sizeof *held; place++) {
        if (held[place].memory != memory) continue;
        held[place].memory = NULL;
        held_bytes -= held[place].bytes;
    }
    real_free(device, memory, callbacks);
}

static void *device_lookup(void *device, const char *name) {
    void *real = real_device_lookup(device, name);
    if (real && !strcmp(name, "vkQueueSubmit")) return real_submit = real, submit;
    if (getenv("IDLE") && !strcmp(name, "vkCmdDispatch")) return skip_dispatch;
    if (!getenv("REFUSES_PAST")) return real;
    if (!strcmp(name, "vkAllocateMemory")) return real_allocate = real, allocate;
    if (!strcmp(name, "vkFreeMemory")) return real_free = real, free_memory;
    return real;
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *real = ((Lookup *)lavapipe("vk_icdGetInstanceProcAddr"))(instance, name);
    if (!real) return NULL;
    if (!strcmp(name, "vkGetDeviceProcAddr")) return real_device_lookup = real, device_lookup;
    if (!strcmp(name, "vkGetPhysicalDeviceProperties")) return real_properties = real, properties;
    if (strstr(name, "vkGetPhysicalDeviceProperties2")) return real_properties2 = real, properties2;
    return real;
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    if (*version > 3) *version = 3;
    return ((int (*)(uint32_t *))lavapipe("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
