//! A line to a worker that does one job at a time, with at most one more waiting.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    time::Duration,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Now,
    /// Once a burst of these has ended.
    Soon,
    /// Stops the job that is running, and drops the one that waits.
    Cancel,
    Quit,
}

#[derive(Clone)]
pub struct Orderer {
    sender: Sender<Order>,
    stop: Arc<AtomicBool>,
}

pub struct Orders {
    receiver: Receiver<Order>,
    /// Raised at once by `Cancel` and `Quit`, which the worker sees only between jobs.
    pub stop: Arc<AtomicBool>,
}

pub fn line() -> (Orderer, Orders) {
    let ((sender, receiver), stop) = (mpsc::channel(), Arc::<AtomicBool>::default());
    (Orderer { sender, stop: stop.clone() }, Orders { receiver, stop })
}

impl Orderer {
    pub fn give(&self, order: Order) {
        self.stop.fetch_or(matches!(order, Order::Cancel | Order::Quit), Ordering::Relaxed);
        // A worker that could not start has already said why.
        let _ = self.sender.send(order);
    }
}

impl Orders {
    /// Returns when there is work, or false when there will be none. A burst ends after `quiet` without an order.
    pub fn wait(&self, quiet: Duration) -> bool {
        let mut patience = None;
        loop {
            let next = match patience {
                Some(patience) => self.receiver.recv_timeout(patience),
                None => self.receiver.recv().map_err(Into::into),
            };
            patience = match next {
                Ok(Order::Now) => Some(Duration::ZERO),
                Ok(Order::Soon) => Some(patience.unwrap_or(quiet)),
                Ok(Order::Cancel) => {
                    self.stop.store(false, Ordering::Relaxed);
                    None
                }
                Ok(Order::Quit) => return false,
                Err(error) => return error == RecvTimeoutError::Timeout,
            };
        }
    }
}
