//! Choosing where a simulation runs.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use wgpu::DeviceType;

use super::allotment::{Card, is_allotted};
use super::gpu::{Gpu, REQUIRED_FEATURES};
use super::pager::Pager;
use super::{Engine, Setup};
use crate::{Error, Result};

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
            other => (other
                .strip_prefix("gpu:")
                .and_then(|index| index.parse().ok()))
            .map(Self::GpuAt)
            .ok_or_else(|| "expected auto, gpu, gpu:N or cpu".to_owned()),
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

/// A GPU, or a program that emulates one.
#[derive(Clone, Debug, Serialize)]
pub struct Adapter {
    /// Its name.
    pub name: String,
    /// Vulkan, Metal or DX12.
    pub backend: String,
    /// Its driver and version.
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
}

/// This machine's adapters, best first, but for cards that a scheduler has not allotted.
pub fn adapters() -> Vec<Adapter> {
    enumerate().iter().map(Adapter::describe).collect()
}

pub(super) fn enumerate() -> Vec<wgpu::Adapter> {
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
    // Windows lists each card for Vulkan and again for DX12.
    let is_hardware = |adapter: &wgpu::Adapter| adapter.get_info().device_type != DeviceType::Cpu;
    let allotted = |(at, adapter): &(usize, &wgpu::Adapter)| {
        let is_peer = |other: &&wgpu::Adapter| {
            is_hardware(other) && other.get_info().backend == adapter.get_info().backend
        };
        let cards: Vec<Card> = adapters.iter().filter(is_peer).map(card).collect();
        let place = adapters[..*at].iter().filter(is_peer).count();
        !is_hardware(adapter) || is_allotted(&cards, place, &|name| std::env::var(name).ok())
    };
    adapters
        .iter()
        .enumerate()
        .filter(allotted)
        .map(|(_, adapter)| adapter.clone())
        .collect()
}

fn card(adapter: &wgpu::Adapter) -> Card {
    let (info, uuid) = (adapter.get_info(), uuid(adapter).unwrap_or_default());
    Card {
        vendor: info.vendor,
        pci_address: info.device_pci_bus_id,
        uuid,
    }
}

/// An adapter, or with none, the CPU.
#[derive(Clone)]
pub struct Chosen(Option<wgpu::Adapter>);

impl Chosen {
    pub const CPU: Self = Self(None);

    pub fn is_gpu(&self) -> bool {
        self.0.is_some()
    }

    /// The memory of a card that has its own.
    pub fn card_bytes(&self) -> Option<u64> {
        let card = self
            .0
            .as_ref()
            .filter(|adapter| adapter.get_info().device_type == DeviceType::DiscreteGpu);
        // Only Vulkan says. Any card with 64-bit integers has this much.
        card.map(|card| largest_heap(card).unwrap_or(2 << 30))
    }

    pub fn open(&self, setup: Setup) -> Result<Box<dyn Engine>> {
        Ok(match &self.0 {
            Some(adapter) => Box::new(Pager::new(Gpu::new(adapter, setup.clone())?, &setup)),
            None => super::cpu::open(setup),
        })
    }
}

/// Of the device's own memory.
#[cfg(not(target_vendor = "apple"))]
pub(super) fn largest_heap(adapter: &wgpu::Adapter) -> Option<u64> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: this only asks the driver about a device that `adapter` keeps alive.
    let memory = unsafe {
        let raw = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        raw.shared_instance()
            .raw_instance()
            .get_physical_device_memory_properties(raw.raw_physical_device())
    };
    let own = memory
        .memory_heaps_as_slice()
        .iter()
        .filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0);
    own.map(|heap| heap.size).max()
}

/// NVIDIA's is the one that CUDA and `nvidia-smi` know the card by.
#[cfg(not(target_vendor = "apple"))]
fn uuid(adapter: &wgpu::Adapter) -> Option<String> {
    let mut ids = ash::vk::PhysicalDeviceIDProperties::default();
    // SAFETY: as above; and the call is made only where Vulkan 1.1 provides it.
    unsafe {
        let raw = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = raw.shared_instance();
        if instance.instance_api_version() < ash::vk::API_VERSION_1_1 {
            return None;
        }
        let mut properties = ash::vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        instance
            .raw_instance()
            .get_physical_device_properties2(raw.raw_physical_device(), &mut properties);
    }
    Some(crate::base::text::hex(&ids.device_uuid))
}

#[cfg(target_vendor = "apple")]
fn uuid(_: &wgpu::Adapter) -> Option<String> {
    None
}

#[cfg(target_vendor = "apple")]
pub(super) fn largest_heap(_: &wgpu::Adapter) -> Option<u64> {
    None
}

impl Device {
    /// The one that it would choose and all others like it.
    pub(crate) fn choose_all(self) -> Result<Vec<(Self, Chosen)>> {
        let Chosen(Some(best)) = self.choose()? else {
            return Ok(vec![(Self::Cpu, Chosen::CPU)]);
        };
        let kind = |adapter: &wgpu::Adapter| {
            let Adapter {
                backend,
                software,
                usable,
                ..
            } = Adapter::describe(adapter);
            (backend, software, usable)
        };
        let wanted = |(index, adapter): &(usize, wgpu::Adapter)| match self {
            Self::GpuAt(wanted) => *index == wanted,
            _ => kind(adapter) == kind(&best),
        };
        let found = enumerate().into_iter().enumerate().filter(wanted);
        Ok(found
            .map(|(index, adapter)| (Self::GpuAt(index), Chosen(Some(adapter))))
            .collect())
    }

    pub(crate) fn choose(self) -> Result<Chosen> {
        let found = if self == Self::Cpu {
            Vec::new()
        } else {
            enumerate()
        };
        let chosen = found.iter().enumerate().find(|&(index, adapter)| {
            let adapter = Adapter::describe(adapter);
            match self {
                Self::GpuAt(wanted) => adapter.usable && index == wanted,
                Self::Gpu => adapter.usable,
                _ => adapter.suits_auto(),
            }
        });
        match (chosen, self) {
            (Some((_, adapter)), _) => Ok(Chosen(Some(adapter.clone()))),
            (None, Self::Auto | Self::Cpu) => Ok(Chosen::CPU),
            (None, Self::GpuAt(index)) => Err(Error::Refused(format!(
                "there is no usable gpu:{index}; `clustersim devices` lists the adapters"
            ))),
            (None, Self::Gpu) => Err(Error::Refused(
                "no GPU adapter with 64-bit integers was found; install a Vulkan driver, ask the scheduler for a GPU, or use --device cpu".into(),
            )),
        }
    }
}
