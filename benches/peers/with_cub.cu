// The core job in CUDA, around CUB's radix sort. with_cub.py compiles and calls it.
//
// It is written to be as quick as CUB allows. It sorts only the bits that the key can have, carries
// only the row's id, and recomputes the other columns from that id as clustersim does.
//
// These are defined when it is compiled:
//   ROWS, PARTITION_ROWS           The sizes of the table and of a partition.
//   KEY_STREAM, KEY_LOW_STREAM     The streams of the key's draws, and of a wide key's low half.
//   A_STREAM, B_STREAM             The streams of the other two columns.

#include <cstdint>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>

// The shapes of key, in the order of `KEYS` in job.py.
enum Shape { NARROW, WIDE, SKEWED, TIED, STRING, NEARLY_SORTED };

constexpr int THREADS = 512;
constexpr int PARTITIONS = ROWS / PARTITION_ROWS;
// A partition has a least and a greatest value for each of three columns.
constexpr int BOUNDS = 6;

// The twin of `hash32` in job.py.
__device__ uint32_t hash32(uint64_t stream, uint32_t id) {
    uint32_t spread = (id ^ uint32_t(stream)) * 0x9e3779b1u;
    uint32_t state = (spread ^ (spread >> 16)) + uint32_t(stream >> 32);
    uint32_t mixed = state * 0x7feb352du;
    mixed = (mixed ^ (mixed >> 15)) * 0x846ca68bu;
    return (mixed ^ (mixed >> 16)) + state;
}

__device__ uint32_t uniform(uint64_t stream, uint32_t id, uint32_t count) {
    return __umulhi(hash32(stream, id), count) + 1;
}

__device__ int64_t key_of(Shape shape, uint32_t id) {
    switch (shape) {
    case WIDE: return int64_t(uint64_t(hash32(KEY_STREAM, id)) << 32 | hash32(KEY_LOW_STREAM, id));
    case SKEWED: return 1000000 / uniform(KEY_STREAM, id, 1000000);
    case TIED: return uniform(KEY_STREAM, id, 7);
    case NEARLY_SORTED: return uniform(KEY_STREAM, id, 1000000) + id;
    default: return uniform(KEY_STREAM, id, 1000000);
    }
}

// How many bits the greatest key of a shape has.
int key_bits(Shape shape) {
    switch (shape) {
    case WIDE: return 64;
    case TIED: return 3;
    case NEARLY_SORTED: return 32 - __builtin_clz(uint32_t(ROWS) + 1000000);
    default: return 20;
    }
}

template <class Key> __global__ void generate_rows(Shape shape, Key *keys, uint32_t *ids) {
    uint32_t id = blockIdx.x * THREADS + threadIdx.x;
    if (id < ROWS) {
        keys[id] = Key(key_of(shape, id));
        ids[id] = id;
    }
}

// The least and the greatest values of `a` and of `b` in some rows.
struct Extent {
    uint32_t least_a, greatest_a, least_b, greatest_b;
};

struct Join {
    __device__ Extent operator()(Extent left, Extent right) const {
        return {min(left.least_a, right.least_a), max(left.greatest_a, right.greatest_a),
                min(left.least_b, right.least_b), max(left.greatest_b, right.greatest_b)};
    }
};

// A block for each partition finds its bounds. The key's are its first and last values.
template <class Key>
__global__ void find_bounds(const Key *keys, const uint32_t *ids, int64_t *all_bounds) {
    uint32_t start = blockIdx.x * PARTITION_ROWS;
    Extent extent = {UINT32_MAX, 0, UINT32_MAX, 0};
#pragma unroll 8
    for (uint32_t offset = threadIdx.x; offset < PARTITION_ROWS; offset += THREADS) {
        uint32_t a = uniform(A_STREAM, ids[start + offset], 1000000);
        uint32_t b = uniform(B_STREAM, ids[start + offset], 10000);
        extent = Join()(extent, {a, a, b, b});
    }

    using Reduce = cub::BlockReduce<Extent, THREADS>;
    __shared__ typename Reduce::TempStorage storage;
    extent = Reduce(storage).Reduce(extent, Join());
    if (threadIdx.x == 0) {
        int64_t *bounds = all_bounds + BOUNDS * blockIdx.x;
        bounds[0] = keys[start];
        bounds[1] = keys[start + PARTITION_ROWS - 1];
        bounds[2] = extent.least_a;
        bounds[3] = extent.greatest_a;
        bounds[4] = extent.least_b;
        bounds[5] = extent.greatest_b;
    }
}

template <class Item> Item *allocate(size_t count) {
    Item *items = nullptr;
    cudaMalloc(&items, count * sizeof(Item));
    return items;
}

// The job's buffers. They are allocated on first use and kept, so a second run times only the work.
template <class Key> struct Table {
    cub::DoubleBuffer<Key> keys{allocate<Key>(ROWS), allocate<Key>(ROWS)};
    cub::DoubleBuffer<uint32_t> ids{allocate<uint32_t>(ROWS), allocate<uint32_t>(ROWS)};
    int64_t *bounds = allocate<int64_t>(BOUNDS * PARTITIONS);
    size_t scratch_bytes = 0;
    char *scratch = nullptr;

    Table() {
        cub::DeviceRadixSort::SortPairs(nullptr, scratch_bytes, keys, ids, int(ROWS));
        scratch = allocate<char>(scratch_bytes);
    }

    static Table &kept() {
        static Table table;
        return table;
    }

    cudaError_t generate(Shape shape) {
        int blocks = (ROWS + THREADS - 1) / THREADS;
        generate_rows<<<blocks, THREADS>>>(shape, keys.Current(), ids.Current());
        return cudaDeviceSynchronize();
    }

    cudaError_t sort(Shape shape, int64_t *host_bounds) {
        cudaError_t error = cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, ids,
                                                            int(ROWS), 0, key_bits(shape));
        if (error != cudaSuccess) return error;

        find_bounds<<<PARTITIONS, THREADS>>>(keys.Current(), ids.Current(), bounds);
        size_t bytes = BOUNDS * PARTITIONS * sizeof(int64_t);
        return cudaMemcpy(host_bounds, bounds, bytes, cudaMemcpyDeviceToHost);
    }
};

// Each of these waits for the card, and returns CUDA's error code.
extern "C" int generate(Shape shape) {
    if (shape == WIDE) return Table<int64_t>::kept().generate(shape);
    return Table<uint32_t>::kept().generate(shape);
}

extern "C" int sort(Shape shape, int64_t *bounds) {
    if (shape == WIDE) return Table<int64_t>::kept().sort(shape, bounds);
    return Table<uint32_t>::kept().sort(shape, bounds);
}
