//! Chooses where a simulation runs, and opens an engine there.
//!
//! An adapter is wgpu's handle to a GPU, or to a program that emulates one. A [`Device`] is what
//! the user asks for, and [`Chosen`] is what that comes to on this machine.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use wgpu::DeviceType;

use super::allotment::{Card, is_allotted};
use super::gpu::{Gpu, REQUIRED_FEATURES};
use super::pager::Pager;
use super::{Engine, Setup};
use crate::{Error, Result};

/// The memory that a card is taken to have if its driver does not say, as only Vulkan's do. Any
/// card with 64-bit integers has this much.
const ASSUMED_CARD_BYTES: u64 = 2 << 30;

/// Where to run. Results are the same everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Device {
    /// A hardware GPU if there is one, or else the CPU engine.
    #[default]
    Auto,
    /// The best adapter, even a software one. It never falls back to the CPU engine.
    Gpu,
    /// The adapter with this index in [`adapters`].
    GpuAt(usize),
    /// The CPU engine.
    Cpu,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "gpu" => Ok(Self::Gpu),
            "cpu" => Ok(Self::Cpu),
            other => {
                let index = other
                    .strip_prefix("gpu:")
                    .and_then(|index| index.parse().ok());
                index
                    .map(Self::GpuAt)
                    .ok_or_else(|| "expected auto, gpu, gpu:N or cpu".to_owned())
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => write!(f, "auto"),
            Self::Gpu => write!(f, "gpu"),
            Self::GpuAt(index) => write!(f, "gpu:{index}"),
            Self::Cpu => write!(f, "cpu"),
        }
    }
}

impl Device {
    /// Finds the adapter that this asks for, or settles on the CPU if it may.
    pub(crate) fn choose(self) -> Result<Chosen> {
        // Listing adapters loads their drivers, which a run on the CPU has no need of.
        if self != Self::Cpu {
            for (index, adapter) in allotted_adapters().into_iter().enumerate() {
                if self.accepts(index, &Adapter::describe(&adapter)) {
                    return Ok(Chosen(Some(adapter)));
                }
            }
        }

        match self {
            Self::Auto | Self::Cpu => Ok(Chosen::CPU),
            Self::GpuAt(index) => Err(Error::Refused(format!(
                "there is no usable gpu:{index}; `clustersim devices` lists the adapters"
            ))),
            Self::Gpu => Err(Error::Refused(
                "no GPU adapter with 64-bit integers was found; install a Vulkan driver, ask the scheduler for a GPU, or use --device cpu".into(),
            )),
        }
    }

    /// Everywhere that several runs at once may go, each with the [`Device`] that names it alone.
    /// That is what [`Self::choose`] gives and, unless one adapter was named, all others of its
    /// kind.
    pub(crate) fn choose_all(self) -> Result<Vec<(Self, Chosen)>> {
        let Chosen(Some(best)) = self.choose()? else {
            return Ok(vec![(Self::Cpu, Chosen::CPU)]);
        };
        let best = Adapter::describe(&best);

        let mut all = Vec::new();
        for (index, adapter) in allotted_adapters().into_iter().enumerate() {
            let is_wanted = match self {
                Self::GpuAt(wanted) => index == wanted,
                _ => Adapter::describe(&adapter).is_same_kind(&best),
            };
            if is_wanted {
                all.push((Self::GpuAt(index), Chosen(Some(adapter))));
            }
        }
        Ok(all)
    }

    /// Whether this can run on `adapter`, which has this index in [`adapters`].
    fn accepts(self, index: usize, adapter: &Adapter) -> bool {
        match self {
            Self::Auto => adapter.suits_auto(),
            Self::Gpu => adapter.usable,
            Self::GpuAt(wanted) => adapter.usable && index == wanted,
            Self::Cpu => false,
        }
    }
}

/// A GPU, or a program that emulates one.
#[derive(Clone, Debug, Serialize)]
pub struct Adapter {
    /// The name that its driver gives it.
    pub name: String,
    /// The graphics API that reaches it: Vulkan, Metal or DX12.
    pub backend: String,
    /// The name and version of its driver.
    pub driver: String,
    /// Whether it runs on the CPU.
    pub software: bool,
    /// Whether it has the 64-bit integers that the shaders need.
    pub usable: bool,
}

impl Adapter {
    /// Whether [`Device::Auto`] would take it. The CPU engine is faster than a software adapter.
    pub fn suits_auto(&self) -> bool {
        self.usable && !self.software
    }

    pub(super) fn describe(adapter: &wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        Self {
            name: info.name,
            backend: info.backend.to_string(),
            driver: format!("{} {}", info.driver, info.driver_info)
                .trim()
                .to_owned(),
            software: info.device_type == DeviceType::Cpu,
            usable: adapter.features().contains(REQUIRED_FEATURES),
        }
    }

    /// Whether the two would serve alike, though they may be different models.
    fn is_same_kind(&self, other: &Self) -> bool {
        self.backend == other.backend
            && self.software == other.software
            && self.usable == other.usable
    }
}

/// Where a simulation will run: on an adapter or, if there is none, on the CPU.
#[derive(Clone)]
pub struct Chosen(Option<wgpu::Adapter>);

impl Chosen {
    pub const CPU: Self = Self(None);

    pub fn is_gpu(&self) -> bool {
        self.0.is_some()
    }

    /// The memory of a discrete card. Anything else uses the host's, and gives `None`.
    pub fn card_bytes(&self) -> Option<u64> {
        let adapter = self.0.as_ref()?;
        if adapter.get_info().device_type != DeviceType::DiscreteGpu {
            return None;
        }
        Some(vulkan::largest_heap(adapter).unwrap_or(ASSUMED_CARD_BYTES))
    }

    /// Opens a new engine here.
    pub fn open(&self, setup: Setup) -> Result<Box<dyn Engine>> {
        let Some(adapter) = &self.0 else {
            return Ok(super::cpu::open(setup));
        };
        let gpu = Gpu::new(adapter, setup.clone())?;
        Ok(Box::new(Pager::new(gpu, &setup)))
    }
}

/// This machine's adapters, best first. Cards that a scheduler has not allotted to this process are
/// left out.
pub fn adapters() -> Vec<Adapter> {
    allotted_adapters().iter().map(Adapter::describe).collect()
}

/// wgpu's handles to the adapters that [`adapters`] describes, in the same order.
pub(super) fn allotted_adapters() -> Vec<wgpu::Adapter> {
    let adapters = all_adapters();
    let allotted = (0..adapters.len()).filter(|&index| may_use(&adapters, index));
    allotted.map(|index| adapters[index].clone()).collect()
}

/// Every adapter that wgpu finds, with discrete cards first and software last.
fn all_adapters() -> Vec<wgpu::Adapter> {
    let mut settings = wgpu::InstanceDescriptor::new_without_display_handle();
    // The default adds a validating dispatch to every indirect one.
    settings.flags = wgpu::InstanceFlags::empty();
    let instance = wgpu::Instance::new(settings.with_env());

    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::Cpu => 2,
        _ => 1,
    });
    adapters
}

/// Whether the environment leaves `adapters[index]` to this process. It never denies a software
/// one.
fn may_use(adapters: &[wgpu::Adapter], index: usize) -> bool {
    let is_hardware = |adapter: &wgpu::Adapter| adapter.get_info().device_type != DeviceType::Cpu;
    if !is_hardware(&adapters[index]) {
        return true;
    }

    // Windows lists each card for Vulkan and again for DX12, so cards are counted within one API.
    let backend = adapters[index].get_info().backend;
    let is_peer =
        |other: &&wgpu::Adapter| is_hardware(other) && other.get_info().backend == backend;
    let cards: Vec<Card> = adapters.iter().filter(is_peer).map(identify_card).collect();
    let card_index = adapters[..index].iter().filter(is_peer).count();
    is_allotted(&cards, card_index, &|name| std::env::var(name).ok())
}

/// The marks by which a scheduler may name a hardware adapter.
fn identify_card(adapter: &wgpu::Adapter) -> Card {
    let info = adapter.get_info();
    Card {
        vendor: info.vendor,
        pci_address: info.device_pci_bus_id,
        uuid: vulkan::uuid(adapter),
    }
}

/// Asks Vulkan directly for what wgpu does not say. An adapter of another API gives `None`.
#[cfg(not(target_vendor = "apple"))]
pub(super) mod vulkan {
    use ash::vk;

    /// The size in bytes of the largest heap of memory that is on the device.
    pub fn largest_heap(adapter: &wgpu::Adapter) -> Option<u64> {
        // SAFETY: this only asks the driver about a device that `adapter` keeps alive.
        let memory = unsafe {
            let raw = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
            let instance = raw.shared_instance().raw_instance();
            instance.get_physical_device_memory_properties(raw.raw_physical_device())
        };

        let heaps = memory.memory_heaps_as_slice().iter();
        let on_device = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        on_device.map(|heap| heap.size).max()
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
}

/// Apple's systems have no Vulkan to ask.
#[cfg(target_vendor = "apple")]
pub(super) mod vulkan {
    pub fn largest_heap(_: &wgpu::Adapter) -> Option<u64> {
        None
    }

    pub fn uuid(_: &wgpu::Adapter) -> Option<String> {
        None
    }
}
