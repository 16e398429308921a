//! Classic formulas, GP and LEGATO behind one ranker trait. The only module that uses tch.

mod device;
pub mod formulas;
pub mod gp;
pub mod legato;
pub mod linear;
mod model;
mod ranker;
pub mod reference;
mod training;
mod weighing;

pub use device::{Device, DeviceChoice, HAS_TORCH, NEEDS_TORCH, hush_gpu_faults};
pub use model::{Kind, Model};
pub use ranker::{Blend, Ranker};
pub use training::{
    Check, Control, Example, Preset, Progress, Recipe, Start, Statistics, Stopped, Trained, hold_out, train,
};
