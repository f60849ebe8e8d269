//! Networks that learn from classes of very unequal size.

mod architecture;
mod balance;
mod choice;
mod gradient;
mod network;
mod pass;
mod training;

pub use crate::kernel::layers::{Activation, Pooling};
pub use architecture::{Architecture, Delay, Layer};
pub use balance::Balance;
pub use gradient::FrameLoss;
pub use network::{Examples, Network};
pub use pass::Pass;
pub use training::{Check, Recipe, Trained, Training};
