//! Stands in for `vulkan.rs` on Apple's systems, which have no Vulkan to ask.

pub fn free_bytes(_: &wgpu::Adapter) -> Option<u64> {
    None
}

pub fn uuid(_: &wgpu::Adapter) -> Option<String> {
    None
}
