//! Chooses where a simulation runs, and opens an engine there.
//!
//! An adapter is wgpu's handle to a GPU, or to a program that emulates one. A [`Device`] is what
//! the user asks for, and [`Chosen`] is what that comes to on this machine.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;
use wgpu::DeviceType;

use super::allotment::{Card, NVIDIA, is_allotted};
use super::assisted::{Assisted, CardEngine};
use super::gpu::{Gpu, can_run_shaders};
use super::pager::Pager;
use super::{Engine, Setup, Tiers, cpu, vulkan};
use crate::{Error, Result};

/// The memory that a card is taken to have if its driver does not say, as only Vulkan's do. Any
/// card with 64-bit integers has this much.
const ASSUMED_CARD_BYTES: u64 = 2 << 30;
/// The share of a card's free memory that a run takes by default.
const CARD_SHARE: f64 = 0.8;
/// This file exists wherever a process can reach an NVIDIA card, with or without Vulkan.
const NVIDIA_CONTROL_FILE: &str = "/dev/nvidiactl";

/// Where to run. Results are the same everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Device {
    /// The CPU engine, which hands large batches to a discrete card if there is one and that is
    /// quicker.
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
    /// Finds the adapter that this asks for, if it must have one.
    pub(crate) fn choose(self) -> Result<Chosen> {
        // Listing adapters loads their drivers, which takes longer than many a run on the CPU.
        match self {
            Self::Cpu => return Ok(Chosen::Cpu),
            Self::Auto => return Ok(Chosen::Assisted(None)),
            Self::Gpu | Self::GpuAt(_) => {}
        }
        if let Some(adapter) = self.find_adapter() {
            return Ok(Chosen::Gpu(adapter));
        }

        let refusal = match (self, missing_driver()) {
            (_, Some(advice)) => format!("no usable GPU was found. {advice}"),
            (Self::GpuAt(index), None) => {
                format!("there is no usable gpu:{index}; `clustersim devices` lists the adapters")
            }
            _ => "no GPU adapter with 64-bit integers was found; install a Vulkan driver, ask the scheduler for a GPU, or use --device cpu".into(),
        };
        Err(Error::Refused(refusal))
    }

    /// Like [`Self::choose`], but a card that [`Self::Auto`] would take does all the work.
    pub(crate) fn choose_whole(self) -> Result<Chosen> {
        match self {
            Self::Auto => Ok(self.find_adapter().map_or(Chosen::Cpu, Chosen::Gpu)),
            _ => self.choose(),
        }
    }

    /// Everywhere that several runs at once may go, each with the [`Device`] that names it alone.
    /// That is the best adapter that this accepts and, unless one was named, all others of its kind.
    pub(crate) fn choose_all(self) -> Result<Vec<(Self, Chosen)>> {
        let Chosen::Gpu(best) = self.choose_whole()? else {
            return Ok(vec![(Self::Cpu, Chosen::Cpu)]);
        };
        let best = Adapter::describe(&best);

        let mut all = Vec::new();
        for (index, adapter) in allotted_adapters().into_iter().enumerate() {
            let is_wanted = match self {
                Self::GpuAt(wanted) => index == wanted,
                _ => Adapter::describe(&adapter).is_same_kind(&best),
            };
            let chosen = match self {
                Self::Auto => Chosen::Assisted(Some(adapter)),
                _ => Chosen::Gpu(adapter),
            };
            if is_wanted {
                all.push((Self::GpuAt(index), chosen));
            }
        }
        Ok(all)
    }

    /// The best adapter that this accepts.
    fn find_adapter(self) -> Option<wgpu::Adapter> {
        let mut adapters = allotted_adapters().into_iter().enumerate();
        let (_, adapter) =
            adapters.find(|(index, adapter)| self.accepts(*index, &Adapter::describe(adapter)))?;
        Some(adapter)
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
    /// Whether it has memory of its own.
    pub discrete: bool,
    /// Whether it has what the shaders need, such as 64-bit integers.
    pub usable: bool,
}

impl Adapter {
    /// Whether [`Device::Auto`] would take it. Any other kind shares the CPU's memory, and may
    /// well be slower than the CPU.
    pub fn suits_auto(&self) -> bool {
        self.usable && self.discrete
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
            discrete: info.device_type == DeviceType::DiscreteGpu,
            usable: can_run_shaders(adapter),
        }
    }

    /// Whether the two would serve alike, though they may be different models.
    fn is_same_kind(&self, other: &Self) -> bool {
        self.backend == other.backend
            && self.software == other.software
            && self.discrete == other.discrete
            && self.usable == other.usable
    }
}

/// Where a simulation will run.
#[derive(Clone)]
pub enum Chosen {
    Cpu,
    /// All work on rows is done on this adapter.
    Gpu(wgpu::Adapter),
    /// On the CPU, assisted by this card, or else by one that is looked for if it is wanted.
    Assisted(Option<wgpu::Adapter>),
}

impl Chosen {
    /// The memory that a run may take of a discrete card that has been chosen. Anything else uses the
    /// host's, and gives `None`.
    pub fn card_budget(&self) -> Option<u64> {
        match self {
            Self::Gpu(adapter) | Self::Assisted(Some(adapter)) => card_budget(adapter),
            Self::Cpu | Self::Assisted(None) => None,
        }
    }

    /// Opens a new engine here.
    pub fn open(&self, setup: Setup) -> Result<Box<dyn Engine>> {
        match self {
            Self::Gpu(adapter) => Ok(Box::new(open_on(adapter, &setup)?)),
            Self::Assisted(adapter) if setup.tiers.assisting_bytes > 0 => {
                let adapter = adapter.clone();
                let card_setup = setup.clone();
                let opener = Box::new(|| open_assistant(adapter, card_setup));
                Ok(Box::new(Assisted::new(setup, opener)))
            }
            Self::Cpu | Self::Assisted(_) => Ok(cpu::open(setup)),
        }
    }
}

fn card_budget(adapter: &wgpu::Adapter) -> Option<u64> {
    if adapter.get_info().device_type != DeviceType::DiscreteGpu {
        return None;
    }
    let free_bytes = vulkan::free_bytes(adapter).unwrap_or(ASSUMED_CARD_BYTES);
    Some((free_bytes as f64 * CARD_SHARE) as u64)
}

fn open_on(adapter: &wgpu::Adapter, setup: &Setup) -> Result<CardEngine> {
    Ok(Pager::new(Gpu::new(adapter, setup.clone())?, setup))
}

/// Opens an engine to assist the CPU that has this setup, on `adapter` or else on the best card.
fn open_assistant(adapter: Option<wgpu::Adapter>, setup: Setup) -> Result<Option<CardEngine>> {
    let Some(adapter) = adapter.or_else(|| Device::Auto.find_adapter()) else {
        if let Some(advice) = missing_driver() {
            setup.progress.note(advice.into());
        }
        return Ok(None);
    };

    // The RAM is the CPU's, so any rows that the card has no room for go to disk.
    let budget = card_budget(&adapter).expect("only a discrete card assists");
    let tiers = Tiers {
        resident_bytes: budget.min(setup.tiers.assisting_bytes),
        packed_bytes: 0,
        ..setup.tiers
    };
    open_on(&adapter, &Setup { tiers, ..setup }).map(Some)
}

/// This machine's adapters, best first. Cards that a scheduler has not allotted to this process are
/// left out.
pub fn adapters() -> Vec<Adapter> {
    allotted_adapters().iter().map(Adapter::describe).collect()
}

/// Says what to install, if this machine has an NVIDIA card that Vulkan cannot reach.
pub fn missing_driver() -> Option<&'static str> {
    let is_nvidia = |adapter: &wgpu::Adapter| adapter.get_info().vendor == NVIDIA;
    let is_missing =
        Path::new(NVIDIA_CONTROL_FILE).exists() && !all_adapters().iter().any(is_nvidia);
    is_missing.then_some(
        "This machine has an NVIDIA card, but Vulkan cannot reach it. Install libvulkan1, libegl1 and the \
         driver's graphics libraries. In a container, also set NVIDIA_DRIVER_CAPABILITIES=all.",
    )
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
    // The default would load Vulkan's slow validation layer in a debug build.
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
