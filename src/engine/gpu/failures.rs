//! Turns the ways in which wgpu reports a failing device into errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use crate::{Error, Result};

/// The failures that wgpu has reported, which it does by callback.
#[derive(Default)]
pub struct Failures {
    /// This is set once the device is lost.
    lost: OnceLock<()>,
    /// Only the first error since the last check is kept, because the rest follow from it.
    first_error: Mutex<Option<String>>,
}

impl Failures {
    /// Starts to collect the failures of `device`.
    pub fn watch(device: &wgpu::Device) -> Arc<Self> {
        let failures = Arc::<Self>::default();

        let on_error = Arc::clone(&failures);
        device.on_uncaptured_error(Arc::new(move |error| {
            let mut first_error = on_error.first_error.lock().expect("no holder panics");
            first_error.get_or_insert_with(|| match error {
                wgpu::Error::OutOfMemory { .. } => "it ran out of memory".to_owned(),
                other => other.to_string(),
            });
        }));

        let on_loss = Arc::clone(&failures);
        device.set_device_lost_callback(move |_reason, _message| {
            on_loss.lost.get_or_init(|| ());
        });
        failures
    }

    /// Fails if the device is lost, or if an error has been reported since the last check. After an
    /// error the device can still give back its rows.
    pub fn check(&self) -> Result<()> {
        if self.lost.get().is_some() {
            return Err(device_lost());
        }
        match self.first_error.lock().expect("no holder panics").take() {
            Some(cause) => Err(Error::Device(cause)),
            None => Ok(()),
        }
    }

    /// Makes a call into wgpu that panics if the device has been lost, and gives an error instead.
    pub fn guard<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        self.check()?;
        let outcome = catch_unwind(AssertUnwindSafe(call));
        self.check()?;
        outcome.map_err(|_| device_lost())
    }
}

pub fn device_lost() -> Error {
    Error::Device("the device was lost".into())
}
