// Copies one buffer to another, with a thread for each 16 bytes. A profile compares the rate of the
// other kernels with this one's.

@group(0) @binding(0) var<storage, read> source: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4u>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if thread_index(thread) < arrayLength(&source) {
        destination[thread_index(thread)] = source[thread_index(thread)];
    }
}
