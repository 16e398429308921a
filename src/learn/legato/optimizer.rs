//! Adam over all of a network's parameters at once. One by one, its many small operations would outweigh the arithmetic.

use anyhow::Result;
use itertools::Itertools;
use tch::{
    Tensor,
    nn::{self, OptimizerConfig, VarStore},
};

pub struct Optimizer {
    adam: nn::Optimizer,
    gradient: Tensor,
}

impl Optimizer {
    /// Moves the parameters into one tensor, and their gradients into another.
    pub fn new(store: &VarStore, rate: f64, decay: f64) -> Result<Self> {
        let (parameters, joined) = (store.trainable_variables(), VarStore::new(store.device()));
        let values = Tensor::cat(&parameters.iter().map(|own| own.detach().view(-1)).collect_vec(), 0);
        let values = joined.root().add("all", values, true);
        // A backward pass is tch's only way to give a tensor a gradient.
        parameters.iter().chain([&values]).for_each(|own| own.sum(None).backward());
        let (gradient, mut start) = (values.grad().zero_(), 0);
        for mut own in parameters {
            let (length, shape) = (own.numel() as i64, own.size());
            let part = |all: &Tensor| all.detach().narrow(0, start, length).view(&shape[..]);
            own.set_data(&part(&values));
            own.grad().set_data(&part(&gradient));
            start += length;
        }
        Ok(Self { adam: nn::Adam { wd: decay, ..Default::default() }.build(&joined, rate)?, gradient })
    }

    /// Follows the gradient that has been added up, and clears it.
    pub fn step(&mut self) {
        self.adam.step();
        _ = self.gradient.zero_();
    }
}

#[cfg(test)]
mod tests {
    use tch::Device;

    use super::{super::layers, *};

    #[test]
    fn it_moves_the_parameters_as_adam_does_one_by_one() {
        let trained = |joined: bool| {
            let fresh = Default::default();
            let mut parameters = layers::Parameters::new(Device::Cpu, &fresh, 1);
            let (dense, store) = (parameters.dense("layer", 3, 2).unwrap(), parameters.store);
            let loss = || dense.apply(&Tensor::from_slice(&[1f32, -2.0, 0.5]).view([1, 3])).square().sum(None);
            let before = layers::save(&store).unwrap();
            if joined {
                let mut optimizer = Optimizer::new(&store, 0.1, 0.01).unwrap();
                for _ in 0..5 {
                    loss().backward();
                    optimizer.step();
                }
            } else {
                let mut adam = nn::Adam { wd: 0.01, ..Default::default() }.build(&store, 0.1).unwrap();
                (0..5).for_each(|_| adam.backward_step(&loss()));
            }
            let after = layers::save(&store).unwrap();
            assert_ne!(after, before);
            after.into_values().concat()
        };
        assert!(trained(true).iter().zip_eq(trained(false)).all(|(ours, theirs)| (ours - theirs).abs() < 1e-5));
    }
}
