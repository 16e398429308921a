//! Where tensors live.

use std::fmt;

use anyhow::{Result, bail};

pub const HAS_TORCH: bool = cfg!(feature = "torch");
pub const NEEDS_TORCH: &str = "this build has no LEGATO and no GPU support; `make install` builds one that has";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// CUDA where there is a GPU, else the CPU
    #[default]
    Auto,
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Cpu,
    Cuda,
}

impl DeviceChoice {
    /// Call this before the first tensor is made: libtorch decides only once whether it has CUDA.
    pub fn resolve(self) -> Result<Device> {
        if self == Self::Cpu {
            return Ok(Device::Cpu);
        }
        match (load_cuda(), self) {
            (Ok(()), _) => Ok(Device::Cuda),
            (Err(why), Self::Cuda) => bail!("cannot use CUDA: {why}"),
            (Err(_), _) => Ok(Device::Cpu),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Self::Cpu { "cpu" } else { "cuda:0" })
    }
}

#[cfg(feature = "torch")]
impl From<Device> for tch::Device {
    fn from(device: Device) -> Self {
        if device == Device::Cpu { Self::Cpu } else { Self::Cuda(0) }
    }
}

/// The linker drops libtorch's CUDA half, since no symbol in it is named, so it is loaded here.
#[cfg(feature = "torch")]
fn load_cuda() -> Result<(), String> {
    static LOADED: std::sync::LazyLock<Result<(), String>> = std::sync::LazyLock::new(|| {
        // SAFETY: both libraries are made to be loaded at run time, and neither is ever unloaded.
        let load = |name: &str| unsafe { libloading::Library::new(name) }.map(std::mem::forget);
        load("libcuda.so.1").map_err(|_| "there is no NVIDIA driver")?;
        load("libtorch_cuda.so")
            .map_err(|_| "libtorch's CUDA build did not load; run `WHODUNIT_TORCH=cuda make install`")?;
        if tch::Cuda::is_available() { Ok(()) } else { Err("the driver shows no GPU that CUDA 13 can use".into()) }
    });
    LOADED.clone()
}

#[cfg(not(feature = "torch"))]
fn load_cuda() -> Result<(), String> {
    Err(NEEDS_TORCH.into())
}
