//! Asks Vulkan directly for what wgpu does not say. An adapter of another API gives `None`.

use ash::vk;

/// The bytes that this process may still take of the largest heap on the device. If the driver does
/// not say what others have taken, it is the whole heap.
pub fn free_bytes(adapter: &wgpu::Adapter) -> Option<u64> {
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    // SAFETY: this only asks the driver about a device that `adapter` keeps alive, and asks for the
    // budget only where Vulkan 1.1 and the extension provide it.
    let memory = unsafe {
        let raw = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let device = raw.raw_physical_device();
        let instance = raw.shared_instance().raw_instance();
        let capabilities = raw.physical_device_capabilities();
        let has_budget = capabilities.supports_extension(ash::ext::memory_budget::NAME)
            && raw.shared_instance().instance_api_version() >= vk::API_VERSION_1_1;
        if has_budget {
            let mut properties =
                vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
            instance.get_physical_device_memory_properties2(device, &mut properties);
        }
        instance.get_physical_device_memory_properties(device)
    };

    let heaps = memory.memory_heaps_as_slice().iter().enumerate();
    let on_device =
        heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let (index, heap) = on_device.max_by_key(|(_, heap)| heap.size)?;
    // A budget that a driver has given is never zero.
    Some(match budget.heap_budget[index] {
        0 => heap.size,
        allowed => allowed.saturating_sub(budget.heap_usage[index]),
    })
}

/// The device's UUID, as 32 hexadecimal digits. NVIDIA's is the one that CUDA and `nvidia-smi`
/// know the card by.
pub fn uuid(adapter: &wgpu::Adapter) -> Option<String> {
    let mut ids = vk::PhysicalDeviceIDProperties::default();
    // SAFETY: this only asks the driver about a device that `adapter` keeps alive, and only
    // where Vulkan 1.1 provides the call.
    unsafe {
        let raw = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = raw.shared_instance();
        if instance.instance_api_version() < vk::API_VERSION_1_1 {
            return None;
        }
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        instance
            .raw_instance()
            .get_physical_device_properties2(raw.raw_physical_device(), &mut properties);
    }
    Some(format!("{:032x}", u128::from_be_bytes(ids.device_uuid)))
}
