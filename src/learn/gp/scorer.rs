//! Chooses where a population is scored.

use anyhow::Result;
use itertools::Itertools;

use super::{
    forest::Program,
    native,
    trial::{Standing, Trial},
};
use crate::learn::{Device, DeviceChoice};

/// Below this many entries a generation takes the CPU less time than the GPU needs to start its kernels.
const WORTH_A_GPU: usize = 50_000;

pub struct Scorer {
    pub trials: Vec<Trial>,
    #[cfg(feature = "torch")]
    gpu: Option<super::tensors::Tensors>,
    /// Generations until one is timed on both, and the faster is kept.
    #[cfg(feature = "torch")]
    races: u8,
}

impl Scorer {
    pub fn new(trials: Vec<Trial>, choice: DeviceChoice) -> Result<Self> {
        let is_small = trials.iter().map(Trial::entries).sum::<usize>() < WORTH_A_GPU;
        let _device = if choice == DeviceChoice::Auto && is_small { Device::Cpu } else { choice.resolve()? };
        Ok(Self {
            #[cfg(feature = "torch")]
            gpu: (_device == Device::Cuda).then(|| super::tensors::Tensors::new(&trials, _device.into())),
            // The first pays for loading the kernels, and the second for growing the GPU's memory pool.
            #[cfg(feature = "torch")]
            races: if choice == DeviceChoice::Auto { 3 } else { 0 },
            trials,
        })
    }

    pub fn device(&self) -> Device {
        #[cfg(feature = "torch")]
        if self.gpu.is_some() {
            return Device::Cuda;
        }
        Device::Cpu
    }

    /// For each trial in `sample`, the standing of each of the program's trees.
    pub fn standings(&mut self, program: &Program, sample: &[usize]) -> Result<Vec<Vec<Standing>>> {
        let on_cpu = || native::standings(program, &sample.iter().map(|&trial| &self.trials[trial]).collect_vec());
        #[cfg(feature = "torch")]
        if let Some(gpu) = &self.gpu {
            let began = std::time::Instant::now();
            let mut all = gpu.standings(program)?;
            let gpu_time = began.elapsed();
            if self.races == 1 {
                on_cpu();
                self.gpu.take_if(|_| began.elapsed() < 2 * gpu_time);
            }
            self.races = self.races.saturating_sub(1);
            return Ok(sample.iter().map(|&trial| std::mem::take(&mut all[trial])).collect());
        }
        Ok(on_cpu())
    }
}
